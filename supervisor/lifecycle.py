"""Bringing a team up and down."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import msgspec

from ..config import loader
from ..config.places import Places
from ..config.team import Team
from ..config.words import Refusal, one_line
from ..workers.engines import all_engines
from ..workers.memory import MemoryFile
from ..workers.tree import MARKER
from . import database
from .bus import locks
from .bus import messages as m
from .bus.link import Unanswered
from .bus.loop import Loop
from .client import Client, wait_for
from .keeper import home
from .keeper.children import python
from .keeper.keeper import Keeper
from .notify.carriers import url_problem
from .router import store
from .watchdog import cards

UP_PATIENCE = 60.0
HUNG = 10.0
DOWN_PATIENCE = 20.0


def load_team(config: str) -> Team:
    return loader.load(config, all_engines(), url_problem)


def _take_supervisor_lock(places: Places) -> int | None:
    for _ in range(20):  # A command that is only looking holds it for an instant.
        with contextlib.suppress(BlockingIOError):
            return locks.take(places.lock("supervisor"), wait=False)
        time.sleep(0.01)
    return None


def _end_hung_supervisor(client: Client) -> None:
    pid = client.pid("supervisor")
    if pid and time.time() - os.stat(client.places.lock("supervisor")).st_mtime > HUNG:
        try:
            client.ask("supervisor", m.Ping(), patience=3)  # After a sleep, its pulse is old but it is well.
        except Unanswered:
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: client.pid("supervisor") != pid, HUNG, f"The supervisor, pid {pid}, is hung.")


def up(client: Client, env: dict[str, str] | None = None) -> Team:
    """Returns once the services answer. `env` replaces this process's environment for the whole team."""
    team, places = load_team(client.config), client.places
    if team.state_dir != places.state:
        raise Refusal(f"This team is still running with its state in {places.state}. Use `inview down` first.")
    inside = locks.last_holder(places.lock(os.environ.get("INVIEW_AGENT", "")))
    if inside and inside.run == os.environ.get(MARKER):
        raise Refusal("This is an agent's shell, where the supervisor would end with that agent. Use your own.")
    try:
        home.make_state_dir(places)
        if trouble := places.disk_trouble():
            raise Refusal(trouble)
        _end_hung_supervisor(client)
        if (lock := _take_supervisor_lock(places)) is None:
            pid = client.pid("supervisor")
            raise Refusal(f"This team is already running (supervisor pid {pid}). To apply changes: `inview reload`")
        try:
            database.check(places.mail_db, store.MIGRATIONS)
            database.check(places.sight_db, cards.MIGRATIONS)
            pid = _start_supervisor(team, places, lock, env)
        finally:
            os.close(lock)
    except OSError as error:
        raise Refusal(f"inview cannot keep its state in {places.state}: {error.strerror}.") from None

    def ready() -> bool:
        if client.pid("supervisor") != pid:
            raise Refusal(f"The supervisor did not start: {_last_words(places, 'supervisor')}")
        if not os.path.exists(places.team) or not os.path.islink(places.sockets_link):
            return False
        status = client.status()
        shown = [row for row in status["agents"] if row["pid"] or row["sight"] != "starting" or row["detail"]]
        if status["stale"] or len(shown) < len(team.agents):
            return False
        with contextlib.suppress(Unanswered):
            return all(client.ask(service, m.Ping(), patience=1) for service in ("supervisor", "router"))
        return False

    failure = "inview's services are not answering. See `inview status` and `inview logs supervisor`."
    wait_for(ready, UP_PATIENCE + len(team.agents), failure)
    return team


def _start_supervisor(team: Team, places: Places, lock: int, env: dict[str, str] | None) -> int:
    with open(places.log("supervisor"), "ab") as log:
        process = subprocess.Popen(
            python(f"{__package__}.keeper", places.state, str(lock)),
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


def _last_words(places: Places, name: str) -> str:
    lines = Path(places.log(name)).read_text(errors="replace").splitlines()
    return one_line(lines[-1], 400) if lines else "it left no message; is the disk full?"


def reload(client: Client) -> str:
    team = load_team(client.config)
    news = client.ask("supervisor", m.Reload(team)).text
    with contextlib.suppress(Refusal):
        wait_for(lambda: [row["name"] for row in client.status()["agents"]] == list(team.agents), 3, "")
    return news


def down(client: Client) -> None:
    """Returns once everything has exited, with or without a supervisor to see to it."""
    places = client.places
    if not os.path.isdir(places.locks):
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        if pid := client.pid("supervisor"):
            with contextlib.suppress(Refusal, ProcessLookupError):
                os.kill(pid, number)
                os.kill(pid, signal.SIGCONT)
                wait_for(lambda: not client.pid("supervisor"), DOWN_PATIENCE, "")
    if not os.path.islink(places.sockets_link) and not client.running:
        return
    if (lock := _take_supervisor_lock(places)) is None:
        raise Refusal("The team was started again while it was being stopped.")
    try:
        with contextlib.closing(Loop()) as loop:
            keeper = Keeper(places, loop)
            keeper.adopt()
            keeper.shut_down()
    finally:
        os.close(lock)


def resume_commands(places: Places, names: list[str]) -> dict[str, str]:
    """How the owner continues each conversation without inview."""
    commands = {name: MemoryFile(places, name).load().resume_command for name in names}
    return {name: command for name, command in commands.items() if command}
