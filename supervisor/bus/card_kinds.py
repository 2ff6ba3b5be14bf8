"""The kinds of card. It is apart from `messages.py` so that `status` can import it without msgspec."""

from enum import StrEnum


class CardKind(StrEnum):
    """The values are stored in sight.db and shown by `--json`, so they never change."""

    OUT_OF_SIGHT = "out_of_sight"
    WAITING_AT_DIALOG = "waiting_at_dialog"
    DEGRADED = "degraded"
    STALLED = "stalled"
    DOWN = "down"
    CRASH_LOOP = "crash_loop"
    KEEPS_RESTARTING = "keeps_restarting"
    INCOMPLETE_RESTART = "incomplete_restart"
    NO_TEAM_TOOLS = "no_team_tools"
    NO_ATTACH = "no_attach"
    ENGINE_FILES = "engine_files"
    LIMITED = "limited"
    MAIL_HELD = "mail_held"
    MAIL_WAITING = "mail_waiting"
    MAIL_LOOP = "mail_loop"
    CAP = "cap"
    BREAKER = "breaker"
    TEAM_IDLE = "team_idle"
    NO_SUPERVISOR = "no_supervisor"
    SERVICE_DOWN = "service_down"
    STORAGE = "storage"
