"""Brings a team up and down, and reloads its config."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import psutil

from ...config import loader, state_location
from ...config.errors import UserError
from ...config.paths import Paths
from ...config.team import Team
from ...config.text import one_line
from ...workers.engines import all_engines
from ...workers.state.saved import SavedStateFile
from ...workers.terminal import colours
from .. import keeper
from ..bus import messages as m
from ..bus.requests import NoAnswer
from ..keeper import state_folder
from ..keeper.children import python
from ..keeper.keeper import Keeper
from ..notify.carriers import url_problem
from ..notify.sender import is_loading
from ..process import locks
from ..process.loop import Loop
from ..process.shared_use import is_in_multiplexer
from ..process.tree import MARKER, is_alive
from ..storage import database
from ..storage.migrations import MAIL_MIGRATIONS, SIGHT_MIGRATIONS
from . import strays
from .client import Client
from .waiting import wait_at_most, wait_for

UP_TIMEOUT = 60.0
HUNG_TIMEOUT = 10.0
DOWN_TIMEOUT = 20.0


def load_team(config: str) -> Team:
    return loader.load(config, all_engines(), url_problem)


def _take_supervisor_lock(paths: Paths) -> int | None:
    for _ in range(20):  # A command that only reads holds it for an instant.
        with contextlib.suppress(BlockingIOError):
            return locks.take(paths.lock("supervisor"), wait=False)
        time.sleep(0.01)
    return None


def _end_hung_supervisor(client: Client) -> None:
    pid = client.pid("supervisor")
    if pid and time.time() - os.stat(client.paths.lock("supervisor")).st_mtime > HUNG_TIMEOUT:
        try:
            client.ask("supervisor", m.Ping(), timeout=3)  # After a sleep, its pulse is old but it is well.
        except NoAnswer:
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: client.pid("supervisor") != pid, HUNG_TIMEOUT, f"The supervisor, pid {pid}, is hung.")


def _make_ready(client: Client, tell: Callable[[str], object]) -> None:
    """A team may still be running on a state folder that has been deleted. Its supervisor then makes that again."""
    paths = client.paths
    if not client.pid("supervisor") and (lockless := strays.supervisors(paths)):
        wait_at_most(HUNG_TIMEOUT, lambda: client.pid("supervisor") or not any(map(is_alive, lockless)))
    if not client.running:
        news = state_folder.disown_copy(paths, client.config)
        if other := state_location.other_project(paths.state, client.config):
            raise UserError(f"{paths.state} holds the team of {other}. Give this one another `state_dir`.")
        if news := news or state_location.news_for_owner(paths.state, client.config):
            tell(news)
    state_folder.make_state_dir(paths)
    if not client.pid("supervisor"):
        strays.end(strays.without_locks(paths))


def up(
    client: Client,
    env: dict[str, str] | None = None,
    owners_colours: colours.Colours | None = None,
    tell: Callable[[str], object] = lambda _: None,
) -> Team:
    """Returns once the services answer. `env` replaces this process's environment for the whole team."""
    team, paths = load_team(client.config), client.paths
    if team.state_dir != paths.state:
        raise UserError(f"This team is still running with its state in {paths.state}. Use `inview down` first.")
    # A tmux server that an agent started passes the agent's variables on to the owner's shells.
    inside = locks.holder(paths.lock(agent)) if (agent := os.environ.get("INVIEW_AGENT")) else None
    if inside and inside.run == os.environ.get(MARKER) and not is_in_multiplexer(os.environ):
        raise UserError("This is an agent's shell, whose variables the whole team would inherit. Use your own.")
    try:
        _make_ready(client, tell)
        if trouble := paths.disk_trouble():
            raise UserError(trouble)
        if owners_colours:
            colours.store(paths.colours, owners_colours)
        _end_hung_supervisor(client)
        if (lock := _take_supervisor_lock(paths)) is None:
            pid = client.pid("supervisor")
            raise UserError(f"This team is already running (supervisor pid {pid}). To apply changes: `inview reload`")
        try:
            database.check(paths.mail_db, MAIL_MIGRATIONS)
            database.check(paths.sight_db, SIGHT_MIGRATIONS)
            pid = _start_supervisor(team, paths, lock, env)
        finally:
            os.close(lock)
    except OSError as error:
        raise UserError(f"inview cannot keep its state in {paths.state}: {error.strerror}.") from None

    def ready() -> bool:
        if client.pid("supervisor") != pid:
            raise UserError(f"The supervisor did not start: {_last_log_line(paths, 'supervisor')}")
        if not os.path.exists(paths.team) or not os.path.islink(paths.sockets_link):
            return False
        status = client.status()
        shown = [row for row in status["agents"] if row["pid"] or row["sight"] != "starting" or row["detail"]]
        if status["stale"] or len(shown) < len(team.agents):
            return False
        if any(is_loading(paths.receipts(service)) for service in ("supervisor", "watchdog")):
            return False
        with contextlib.suppress(NoAnswer):
            return all(client.ask(service, m.Ping(), timeout=1) for service in ("supervisor", "router"))
        return False

    failure = "inview's services are not answering. See `inview status` and `inview logs supervisor`."
    wait_for(ready, UP_TIMEOUT + len(team.agents), failure)
    return team


def _start_supervisor(team: Team, paths: Paths, lock: int, env: dict[str, str] | None) -> int:
    with open(paths.log("supervisor"), "ab") as log:
        process = subprocess.Popen(
            python(keeper.__name__, paths.state, str(lock)),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd="/",
            env=env,
            pass_fds=[lock],
            start_new_session=True,
        )
    locks.sign(lock, locks.Holder(process.pid))
    threading.Thread(target=process.communicate, args=[msgspec.json.encode(team)], daemon=True).start()
    return process.pid


def _last_log_line(paths: Paths, name: str) -> str:
    lines = Path(paths.log(name)).read_text(errors="replace").splitlines()
    return one_line(lines[-1], 400) if lines else "it left no message; is the disk full?"


def reload(client: Client) -> str:
    team = load_team(client.config)
    changes = client.ask("supervisor", m.Reload(team)).text
    wait_at_most(3, lambda: [row["name"] for row in client.status()["agents"]] == list(team.agents))
    return changes


def down(client: Client) -> bool:
    """Returns once everything has exited, with or without a supervisor or a state folder, and whether any ran."""
    paths, was_running = client.paths, client.running
    supervisors = strays.supervisors(paths)
    with contextlib.suppress(psutil.Error):  # Its command line still has the old path just after a move.
        supervisors += [psutil.Process(pid)] if (pid := client.pid("supervisor")) else []
    strays.end(list(set(supervisors)), DOWN_TIMEOUT)
    if lockless := strays.without_locks(paths):
        with contextlib.suppress(OSError):  # They save what they hold as they end.
            state_folder.make_state_dir(paths)
        strays.end(lockless)
    if client.running or (os.path.islink(paths.sockets_link) and not state_location.is_duplicate(paths.state)):
        _stand_in_for_supervisor(paths)
    return bool(was_running or supervisors or lockless)


def _stand_in_for_supervisor(paths: Paths) -> None:
    state_folder.make_state_dir(paths)
    if (lock := _take_supervisor_lock(paths)) is None:
        raise UserError("The team was started again while it was being stopped.")
    try:
        with contextlib.closing(Loop()) as loop:
            stand_in = Keeper(paths, loop)
            stand_in.adopt()
            stand_in.shut_down()
    finally:
        os.close(lock)


def resume_commands(paths: Paths, names: list[str]) -> dict[str, str]:
    """How the owner continues each conversation without inview."""
    commands = {name: SavedStateFile(paths, name).load().resume_command for name in names}
    return {name: command for name, command in commands.items() if command}
