"""What doctor finds. `--json` prints these as they are."""

from typing import Literal

from msgspec import Struct

from ...config.bridges import BRIDGES, BridgeName, BridgeTraits
from ..bus.messages import Cause

CHECKS = ("check_in", "tool_hook", "deny", "mail", "resume", "witness", "usage", "health")
Enforcer = Literal["hook", "sandbox", "nothing", "unknown"]


class Check(Struct, frozen=True):
    result: Literal["ok", "failed", "not_available", "not_tried"]
    reason: str | None = None
    remedy: str | None = None


class EngineReport(Struct, frozen=True, kw_only=True):
    """The result of one trial, which stands for all the agents that run alike."""

    engine: str
    product: str
    version: str | None = None
    too_old: str | None = None  # It says so if the version is older than any that is known to work.
    bridge: BridgeName
    agents: list[str]
    not_started: str | None = None  # why the engine was not run
    checks: dict[str, Check]
    seconds: float = 0

    @property
    def bridge_traits(self) -> BridgeTraits:
        return BRIDGES[self.bridge]

    @property
    def failed(self) -> bool:
        return any(check.result == "failed" for check in self.checks.values())


class AgentReport(Struct, frozen=True, kw_only=True):
    name: str
    causes: list[Cause]  # These are in its real settings, and any one is a failure.
    left_out: list[str]  # the names of its arguments and variables that the trial did without
    limits: list[str]
    file_tools: Enforcer
    shell_commands: Enforcer
