"""What the owner can do to a team. Each returns once the table shows it, with a sentence that says so."""

import contextlib
import os
import secrets
import signal
from collections.abc import Callable
from typing import Literal

from ...config.errors import UserError
from ...config.names import SERVICES, title
from ...config.text import span
from ..bus import messages as m
from ..bus.mail_size import check_mail_size
from ..process import locks
from ..storage import queries
from .client import Client
from .router_requests import ask_router
from .status import AgentRow
from .waiting import wait_at_most, wait_for

ACTION_TIMEOUT = 20.0
_SHOWN_TIMEOUT = 3.0


def send(client: Client, name: str, text: str, urgent: bool = False, alone: bool = False) -> m.Accepted:
    check_mail_size(text)
    return ask_router(client, m.Send(secrets.token_hex(12), name, text, urgent=urgent, alone=alone))


def release(client: Client, number: int) -> str:
    client.ask("router", m.Release(number))
    return f"Mail {number} is released."


def take_back(client: Client, what: Literal["mail", "task"], number: int) -> m.TakenBack:
    return ask_router(client, m.TakeBack(what, number))


def work_left(client: Client, since: float) -> list[str]:
    """What has become of the mail and tasks of the agents that were removed since that time."""
    if client.pid("router") and client.pid("broker"):
        with contextlib.suppress(UserError):
            client.ask("router", m.Ping(), _SHOWN_TIMEOUT)  # It follows the team before it answers.
    return queries.work_left(client.paths, since)


def task(
    client: Client,
    action: Literal["add", "assign", "done"],
    id: int | None = None,
    text: str = "",
    to: str | None = None,
) -> str:
    check_mail_size(text)
    return ask_router(client, m.TaskOrder(secrets.token_hex(12), action, id, text, to)).text


def start(client: Client, name: str, fresh: bool = False) -> str:
    if client.pid(name):
        return f"{title(name)} is already running."
    return _relaunch(client, m.Order("start", name, fresh))


def restart(client: Client, name: str, fresh: bool = False) -> str:
    return _relaunch(client, m.Order("restart", name, fresh))


def _relaunch(client: Client, order: m.Order) -> str:
    lock = client.paths.lock(name := order.name)
    before = locks.last_holder(lock)
    client.ask("supervisor", order)
    failure = f"{title(name)} has not started. See `inview logs {name}`."
    wait_for(lambda: locks.last_holder(lock) not in (None, before), ACTION_TIMEOUT, failure)
    if name not in SERVICES:
        _wait_until_shown(
            client, name, lambda row: row["run"] != (before and before.run) and (row["pid"] or row["detail"])
        )
    manner = " afresh" if order.fresh else ""
    return f"{title(name)} has {order.action}ed{manner}."


def stop(client: Client, name: str) -> str:
    client.ask("supervisor", m.Order("stop", name))
    wait_for(
        lambda: not client.pid(name), ACTION_TIMEOUT, f"{title(name)} has not stopped. See `inview logs supervisor`."
    )
    _wait_until_shown(client, name, lambda row: row["sight"] == "stopped")
    return f"{title(name)} is stopped. Mail is held until `inview start {name}`."


def kill(client: Client, name: str, seconds: float = 0) -> str:
    if not (pid := client.pid(name)):
        raise UserError(f"{title(name)} is not running.")
    if name != "supervisor":
        client.ask("supervisor", m.Order("kill", name, seconds=seconds))
        after = f"It stays down for {span(seconds)}." if seconds else "The supervisor starts it again."
    elif seconds:
        raise UserError("Nothing restarts the supervisor, so --for does not apply to it.")
    else:
        os.kill(pid, signal.SIGKILL)
        after = "The rest keep running, and `inview up` takes them back."
    wait_for(lambda: client.pid(name) != pid, ACTION_TIMEOUT, f"{title(name)} has not died.")
    if name not in SERVICES:
        _wait_until_shown(client, name, lambda row: row["worker_pid"] != pid)
    return f"Killed {name} (pid {pid}). {after}"


def drill(client: Client, name: str, seconds: float | None = None) -> str:
    _ask_worker(client, name, m.Drill(seconds))
    until = "until it is restarted" if seconds is None else f"for {span(seconds)}"
    return f"{title(name)}'s hooks are dropped {until}. The watchdog has not been told, and will notice once it works."


def pause(client: Client, name: str) -> str:
    _ask_worker(client, name, m.Pause("you asked"))
    _wait_until_shown(client, name, lambda row: row["activity"] == "paused", ACTION_TIMEOUT)
    return f"{title(name)} is paused, with all its tools. To go on: `inview resume {name}`"


def resume(client: Client, name: str) -> str:
    if client.row(name)["activity"] != "paused" and not client.status()["stale"]:
        return f"{title(name)} is not paused."
    _ask_worker(client, name, m.Resume())
    _wait_until_shown(client, name, lambda row: row["activity"] != "paused")
    if client.row(name)["sight"] == "out_of_sight":
        return (
            f"{title(name)} is running again, but is still out of sight: folder limits may not apply, and inview will "
            f"not pause it again in this episode. Restart & Continue: `inview restart {name}`"
        )
    return f"{title(name)} is running again."


def wake(client: Client, name: str) -> str:
    _ask_worker(client, name, m.Wake())
    return f"The wake line is being typed into {title(name)}'s terminal."


def dismiss(client: Client, card: int) -> str:
    client.ask("watchdog", m.Dismiss(card))
    return f"Card {card} is dismissed. What it was about has not changed."


def inspect(client: Client, name: str, scrollback: bool = False, coloured: bool = False) -> m.Inspection | None:
    """None if the worker is not there to ask."""
    if client.pid(name) and client.pid("broker"):
        with contextlib.suppress(UserError):
            return client.ask(name, m.Inspect(scrollback, coloured), timeout=2)
    return None


def _ask_worker(client: Client, name: str, message: m.Message) -> None:
    if client.running and not client.pid(name):
        raise UserError(f"{title(name)} is not running.")
    client.ask(name, message)


def _wait_until_shown(
    client: Client, name: str, holds: Callable[[AgentRow], object], timeout: float = _SHOWN_TIMEOUT
) -> None:
    """A `status` right after a command must agree with it. A dead watchdog does not make the command fail."""
    wait_at_most(timeout, lambda: client.status()["stale"] or holds(client.row(name)))
