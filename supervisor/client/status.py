"""A team's status, read from the watchdog's table file and the locks. The keys are the ones that `--json` prints.

`inview status` must start fast, so the types are TypedDicts, and nothing here imports msgspec, ZeroMQ, YAML or SQLite.
"""

import json
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from ...config.errors import UserError
from ...config.git_branch import branch_at
from ...config.names import SERVICES
from ...config.paths import Paths
from ..bus import LEASE
from ..process import locks
from ..storage.records import CardRecord
from .find_state import anything_runs

if TYPE_CHECKING:
    from ..bus.messages import Activity, Reason, Sight

    ShownSight = Sight | Literal["unknown"]

ALARMING_SIGHTS = ("out_of_sight", "down", "unknown")


class MailCounts(TypedDict):
    queued: int
    held: int


class UsageCounts(TypedDict):
    tokens: int
    cost: float
    unpriced: list[str]


class DialogRow(TypedDict):
    """`bus.messages.Dialog` explains the fields."""

    id: str
    action: str
    quote: str
    is_whole: bool
    answerable: bool
    others: int
    was_requoted: bool


class AgentRow(TypedDict):
    """`bus.messages.Row` explains the fields."""

    name: str
    sight: "ShownSight"
    reason: "Reason | None"
    activity: "Activity"
    pid: int | None
    worker_pid: int | None
    last_hook_at: float | None
    run: str
    away: NotRequired[bool]  # Only a row from the watchdog has it.
    detail: str | None
    mail: MailCounts
    mail_wait: str | None
    usage: UsageCounts
    sandboxed: bool
    outdated: bool
    faults: list[str]
    degraded: list[str]
    ready: bool
    engine: str
    folder: str
    branch: str | None  # It is read from the folder, and not from the table.
    dialog: DialogRow | None
    done: bool
    last_message: str | None
    turn: str | None
    job: str | None
    attended: bool


class ServiceRow(TypedDict):
    name: str
    pid: int | None


class DestinationRow(TypedDict):
    name: str
    error: str | None
    waiting: int


class TeamStatus(TypedDict):
    agents: list[AgentRow]
    services: list[ServiceRow]
    cards: list[CardRecord]
    notify: list[DestinationRow]
    inbox: int  # the messages that the owner has not read
    stale: bool  # The watchdog is dead, or has not renewed its table.
    disk: str | None  # A full disk is the likely cause of that.
    running: bool


def pid_of(paths: Paths, name: str) -> int | None:
    holder = locks.holder(paths.lock(name))
    return holder.pid if holder else None


def read_status(paths: Paths, agent_names: Callable[[], list[str]]) -> TeamStatus:
    """`agent_names` may be slow, and is called only when there is no table to show."""
    services = [ServiceRow(name=name, pid=pid_of(paths, name)) for name in SERVICES]
    running = any(service["pid"] for service in services) or anything_runs(paths)
    table: dict[str, Any]
    try:
        with open(paths.table, "rb") as file:
            table, age = json.load(file), time.time() - os.fstat(file.fileno()).st_mtime
    except (OSError, ValueError):
        table, age = {}, 0
    stale = not table or age > LEASE or not pid_of(paths, "watchdog") or (age < -LEASE and not _is_renewed(paths))
    if not table or not running:
        table = {"agents": [blank_row(name, "unknown" if running else "stopped") for name in agent_names()]}
    # During an upgrade, the table may be an older watchdog's, which lacks some keys.
    rows: list[AgentRow] = [blank_row(row["name"], row["sight"]) | row for row in table["agents"]]
    branches = {folder: branch_at(folder) for folder in {row["folder"] for row in rows} if folder}
    for row in rows:
        row["branch"] = branches.get(row["folder"])
    return {
        "agents": [as_stale(row) for row in rows] if stale else rows,
        "services": services,
        "cards": table.get("cards", []),
        "notify": table.get("notify", []),
        "inbox": table.get("inbox", 0) if running else _unread_on_disk(paths),
        "stale": stale,
        "disk": paths.disk_trouble() if stale and running else None,
        "running": running,
    }


def _unread_on_disk(paths: Paths) -> int:
    """A team that is down has no table. A damaged file is for `up` and `inbox` to report."""
    from ..storage import queries

    try:
        return len(queries.unread(paths))
    except UserError:
        return 0


def _is_renewed(paths: Paths) -> bool:
    """The table's time is in the future if the clock was set back, or the disk's is ahead. So it is watched instead."""
    deadline = time.monotonic() + LEASE
    try:
        renewed_at = os.stat(paths.table).st_mtime_ns
        while os.stat(paths.table).st_mtime_ns == renewed_at:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    except OSError:
        return False
    return True


def as_stale(row: AgentRow) -> AgentRow:
    """When data is stale, keep its alarms but show `in_sight` as `unknown`."""
    return {**row, "sight": "unknown"} if row["sight"] == "in_sight" else row


def blank_row(name: str, sight: "ShownSight") -> AgentRow:
    return {
        "name": name,
        "sight": sight,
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
        "degraded": [],
        "ready": False,
        "engine": "",
        "folder": "",
        "branch": None,
        "dialog": None,
        "done": False,
        "last_message": None,
        "turn": None,
        "job": None,
        "attended": False,
    }
