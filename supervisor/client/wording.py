"""The words that the command line and the dashboard share, so that the two cannot disagree."""

import time
from typing import TYPE_CHECKING

from ...config.names import title
from ...config.text import count, listed, one_line, span
from ..storage.records import MailRecord
from .status import AgentRow, DestinationRow, TeamStatus

if TYPE_CHECKING:
    from ..bus.messages import Accepted

NOTE_WIDTH = 300
NOT_RUNNING = "The team is not running. Start it with `inview up`."
_STALE = "STALE: the watchdog is not reporting, so nobody is known to be in sight and mail is held."


def stale_warning(status: TeamStatus) -> str | None:
    """Why the status of a running team cannot be believed."""
    if not (status["running"] and status["stale"]):
        return None
    return f"{_STALE} {status['disk']}" if status["disk"] else _STALE


def in_words(code: str) -> str:
    return code.replace("_", " ")


def shown_sight(row: AgentRow) -> str:
    """An engine that sends no hook before its first prompt is `starting` until then, which would look like a hang."""
    return "ready" if row["ready"] else row["sight"]


def activity_word(row: AgentRow) -> str:
    return "done" if row["done"] else row["activity"]


def row_job(row: AgentRow) -> str:
    """One line of what the agent is working on, or of its last message while it is done."""
    if row["done"]:
        return one_line(row["last_message"] or "", NOTE_WIDTH)
    return one_line(row["job"] or "", NOTE_WIDTH) if row["activity"] != "idle" else ""


def row_note(row: AgentRow, reason_in_words: bool = False) -> str:
    """What a row's columns leave out. The command line keeps codes as `--json` spells them."""
    parts = []
    if reason := row["reason"]:
        parts.append(in_words(reason) if reason_in_words else reason)
    if (dialog := row["dialog"]) and row["activity"] == "blocked":
        parts.append(one_line(": ".join(filter(None, (dialog["action"], dialog["quote"]))), NOTE_WIDTH))
    elif row["detail"]:
        parts.append(row["detail"])
    elif row["ready"]:
        parts.append("checks in with its first prompt")
    if row["degraded"]:
        lost = ", ".join(in_words(what) if reason_in_words else what for what in row["degraded"])
        parts.append(f"degraded: {lost}, see `inview why {row['name']}`")
    if row["mail_wait"]:
        parts.append(f"mail waits: {row['mail_wait']}")
    if row["outdated"]:
        parts.append("older build, replaced when idle")
    return "; ".join(parts)


def note_and_job(row: AgentRow, reason_in_words: bool = False) -> str:
    """A semicolon between them would pass for a part of a command that the note quotes."""
    return " · ".join(filter(None, (row_note(row, reason_in_words), row_job(row))))


def waiting_for_owner(status: TeamStatus) -> str:
    """What waits to be read, and has no card."""
    sentences = []
    if done := [title(row["name"]) for row in status["agents"] if row["done"]]:
        sentences.append(f"{listed(done, 5)} {'is' if len(done) == 1 else 'are'} done.")
    if status["inbox"]:
        sentences.append(f"You have {count(status['inbox'], 'unread message')}: `inview inbox`")
    return " ".join(sentences)


def dollars(cost: float, is_whole: bool = True) -> str:
    """The cost is not whole if it leaves out a model whose price is not known."""
    return f"${cost:,.2f}{'' if is_whole else '+'}"


def last_hook(row: AgentRow, now: float, suffix: str = "") -> str:
    """The age of an agent's last hook, with `suffix` after it."""
    if row["sight"] == "unwatched" or row["ready"]:
        return "-"
    return "never" if row["last_hook_at"] is None else age(row["last_hook_at"], now) + suffix


def cannot_notify(destination: DestinationRow) -> str:
    return f"Cannot notify {destination['name']}: {destination['error']}."


def mail_sent(sent: "Accepted") -> str:
    return f"Mail {sent.id} to {title(sent.to)} is {sent.state}: {sent.why}."


def mail_state(mail: MailRecord) -> str:
    return f"{mail['state']} to {mail['forwarded_to']}" if mail["forwarded_to"] else mail["state"]


def age(moment: float, now: float) -> str:
    return span(round(max(now - moment, 0)))


def clock(moment: float, with_day: bool = False) -> str:
    return time.strftime("%b %d %H:%M:%S" if with_day else "%H:%M:%S", time.localtime(moment))
