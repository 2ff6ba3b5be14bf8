"""A team as the command line, the demo and the dashboard see it.

Looking reads files, so it works with any service dead, and it imports nothing slow. Acting goes over the bus.
"""

import json
import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from ...config.errors import UserError
from ...config.names import SERVICES, find
from ...config.paths import Paths, find_config, signpost
from ..bus import LEASE
from ..process import locks

if TYPE_CHECKING:
    from ..bus.link import Link
    from ..bus.messages import Message

Json = dict[str, Any]
T = TypeVar("T")

NOT_RUNNING = "The team is not running. Start it with `inview up`."
_BLANK_ROW = {
    "sight": "stopped",
    "reason": None,
    "activity": "unknown",
    "pid": None,
    "worker_pid": None,
    "last_hook_at": None,
    "run": "",
    "detail": None,
    "mail": {"queued": 0, "held": 0},
    "mail_wait": None,
    "usage": {"tokens": 0, "cost": 0, "unpriced": []},
    "sandboxed": False,
    "outdated": False,
    "faults": [],
}
_MAIL = """SELECT id, sender AS "from", recipient AS "to", text, state, why, kind,
    nullif(holder, recipient) AS forwarded_to, accepted_at, delivered_at FROM mail"""


def wait_for(condition: Callable[[], T | None], timeout: float, failure: str) -> T:
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise UserError(failure)
        time.sleep(0.01)
    return result


def anything_runs(paths: Paths) -> bool:
    return os.path.isdir(paths.locks) and any(locks.is_held(paths.lock(name)) for name in os.listdir(paths.locks))


class Client:
    def __init__(self, config: str | None) -> None:
        self._given = config
        self._links: dict[str, tuple[str, Link]] = {}

    @cached_property
    def config(self) -> str:
        return find_config(self._given)

    @cached_property
    def paths(self) -> Paths:
        if os.path.islink(post := signpost(self.config)) and anything_runs(paths := Paths(os.readlink(post))):
            return paths
        from ...config.loader import state_dir_of

        paths = Paths(state_dir_of(self.config))
        if anything_runs(paths) and (other := os.readlink(paths.config_link)) != self.config:
            raise UserError(f"{paths.state} is in use by the team of {other}. Give this one another `state_dir`.")
        return paths

    # Looking

    @property
    def running(self) -> bool:
        return anything_runs(self.paths)

    def names(self) -> list[str]:
        if self.running:
            with open(self.paths.team, "rb") as file:
                return list(json.load(file)["agents"])
        from ...config.loader import names_in

        return names_in(self.config)

    def agent(self, name: str) -> str:
        return find(name, self.names())

    def agent_or_service(self, name: str) -> str:
        return find(name, [*self.names(), *SERVICES])

    def pid(self, name: str) -> int | None:
        holder = locks.holder(self.paths.lock(name))
        return holder.pid if holder else None

    def status(self) -> Json:
        services = [{"name": name, "pid": self.pid(name)} for name in SERVICES]
        running = any(service["pid"] for service in services) or self.running
        try:
            with open(self.paths.table, "rb") as file:
                table, age = json.load(file), time.time() - os.fstat(file.fileno()).st_mtime
        except (OSError, ValueError):
            table, age = None, 0
        stale = table is None or age > LEASE or not self.pid("watchdog")
        if table is None or not running:
            sight = {"sight": "unknown"} if running else {}
            table = {"agents": [{"name": name} | _BLANK_ROW | sight for name in self.names()], "cards": []}
        for row in table["agents"]:
            if stale and row["sight"] == "in_sight":  # Nobody is watching, so nobody may claim it.
                row["sight"] = "unknown"
        return {
            "agents": table["agents"],
            "services": services,
            "cards": table["cards"],
            "notify": table.get("notify", []),
            "stale": stale,
            "disk": self.paths.disk_trouble() if stale and running else None,
            "running": running,
        }

    def row(self, name: str) -> Json:
        return next((row for row in self.status()["agents"] if row["name"] == name), _BLANK_ROW)

    def cards(self, closed_too: bool = False) -> list[Json]:
        if not closed_too:
            return self.status()["cards"]
        cards = self._read(self.paths.sight_db, "SELECT * FROM cards ORDER BY id")
        return [card | {flag: bool(card[flag]) for flag in ("dismissed", "restarted")} for card in cards]

    def mail(self, name: str | None = None, last: int = -1) -> list[Json]:
        query = f"{_MAIL} WHERE ?1 IS NULL OR ?1 IN (sender, recipient, holder) ORDER BY id DESC LIMIT ?2"
        return self._read(self.paths.mail_db, query, name, last)[::-1]

    def tasks(self) -> list[Json]:
        query = "SELECT id, text, creator, assignee, state, result, created_at, done_at FROM tasks ORDER BY id"
        return self._read(self.paths.mail_db, query)

    def events(self, cursor: dict[str, int], last: int = -1) -> list[Json]:
        """The history after `cursor`, which starts empty and is moved on."""
        events = []
        for path in (self.paths.sight_db, self.paths.mail_db):
            query = "SELECT * FROM events WHERE id > ? ORDER BY id DESC LIMIT ?"
            rows = self._read(path, query, cursor.get(path, 0), last)[::-1]
            for row in rows:
                cursor[path] = row.pop("id")
            events += rows
        events.sort(key=lambda event: event["at"])
        return events[-last:] if last > 0 else events

    def _read(self, path: str, query: str, *parameters: Any) -> list[Json]:
        from ..storage import database

        return database.read(path, query, *parameters)

    # Acting

    def ask(self, to: str, message: "Message", timeout: float = 10) -> Any:
        from ..bus.link import Link
        from ..bus.requests import ask_and_wait

        if not self.running:
            raise UserError(NOT_RUNNING)
        if to == "supervisor" and not self.pid(to):
            raise UserError("The supervisor is not running. `inview up` takes the team back without interrupting it.")
        purpose = "control" if to == "supervisor" else "bus"
        path = self.paths.socket(purpose)
        if self._links.get(purpose, ("",))[0] != path:
            self.close()
            self._links[purpose] = path, Link.connect(path)
        return ask_and_wait(self._links[purpose][1], to, message, timeout)

    def close(self) -> None:
        while self._links:
            self._links.popitem()[1][1].close()
