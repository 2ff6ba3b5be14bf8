"""What doctor finds. `--json` prints these as they are."""

from typing import Literal

from msgspec import Struct

from ..bus.messages import Cause

CHECKS = ("check_in", "tool_hook", "deny", "mail", "resume", "witness", "usage")
Enforcer = Literal["hook", "sandbox", "nothing", "unknown"]


class Check(Struct, frozen=True):
    result: Literal["ok", "failed", "not_available", "not_tried"]
    reason: str | None = None
    remedy: str | None = None


class EngineReport(Struct, kw_only=True):
    """For the agents that run alike."""

    engine: str
    product: str
    version: str | None = None
    bridge: str
    agents: list[str]
    not_started: str | None = None  # why
    checks: dict[str, Check]
    seconds: float = 0

    @property
    def failed(self) -> bool:
        return any(check.result == "failed" for check in self.checks.values())


class AgentReport(Struct, kw_only=True):
    name: str
    causes: list[Cause]  # in its real settings; any is a failure
    left_out: list[str]  # the names of its arguments and variables that the trial did without
    limits: list[str]
    file_tools: Enforcer
    shell_commands: Enforcer
