"""A team with every default, preset and path resolved. This is all that running processes see of the config."""

import os
import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from .bridges import BRIDGES, BridgeName, BridgeTraits

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")  # in a URL under `notify`

_FIXED_AT_LAUNCH = (
    *("command", "cwd", "args", "env", "engine", "bridge", "proxy"),
    *("checks_in", "resume", "sandbox", "enable_hooks"),
)

ChecksIn = Literal["start", "first_prompt"]
OnSilence = Literal["warn", "pause", "restart"]

# `extra` tells the reader how the owner may write a value.
Seconds = Annotated[float, Meta(gt=0, extra={"form": "time"})]
SecondsOrNever = Annotated[float | None, Meta(extra={"form": "time", "none": "never"})]
Count = Annotated[int, Meta(gt=0, extra={"form": "number"})]
Dollars = Annotated[float, Meta(ge=0, extra={"form": "number"})]
PathText = Annotated[str, Meta(extra={"form": "path"})]


class Watch(Struct, frozen=True):
    grace: Seconds = 60
    silence: Seconds = 180
    confirm: Seconds = 3
    on_silence: OnSilence | None = None  # None means pause if only the hook enforces `folders.write`, or else warn.

    def allowed_silence(self, checked_in: bool) -> float:
        """Start-up is never held to less than `grace`."""
        return self.silence if checked_in else max(self.silence, self.grace)


class Folders(Struct, frozen=True):
    read: tuple[PathText, ...] = ()
    write: tuple[PathText, ...] | None = None  # None means anywhere that is not a teammate's.


class Caps(Struct, frozen=True):
    tokens: Count | None = None
    cost: Dollars | None = None
    tokens_per_day: Count | None = None
    cost_per_day: Dollars | None = None

    @property
    def is_daily(self) -> bool:
        return self.tokens_per_day is not None or self.cost_per_day is not None


class Price(Struct, frozen=True):
    """US dollars per million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None  # None means twice `input`.


class BreakerRules(Struct, frozen=True):
    repeats: Count = 8
    refuse_after: Count = 2
    gap: Seconds = 5
    pause: bool = False


class Proxy(Struct, frozen=True):
    # Empty only in a preset or an agent that leaves the key to the other.
    variable: str = ""  # from which the engine takes its model's base URL
    upstream: str = ""
    tools: bool = True  # whether the engine offers the model tools in every request of a turn


class MailRules(Struct, frozen=True):
    forward_after: SecondsOrNever = 120
    max_hops: Count = 25


class Agent(Struct, frozen=True, kw_only=True):
    name: str
    command: tuple[str, ...]
    cwd: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    folder: str | None = None  # None means that it owns no folder.
    preset: str | None = None
    engine: str = "generic"  # the package in workers/engines
    bridge: BridgeName = "none"
    proxy: Proxy | None = None  # given exactly when the bridge is the proxy
    checks_in: ChecksIn = "start"
    can_receive_inbox: bool = False
    prompt: str | None = None
    resume: str | None = None
    sandbox: bool = True  # whether to pass folder limits to the engine's own sandbox
    enable_hooks: bool = False  # The owner lets inview override a setting of theirs that turns the engine's hooks off.
    watch: Watch = Watch()
    folders: Folders | None = Folders()  # None turns the folder check off.
    caps: Caps = Caps()
    breaker: BreakerRules | None = BreakerRules()

    @property
    def bridge_traits(self) -> BridgeTraits:
        return BRIDGES[self.bridge]

    def runs_like(self, other: "Agent") -> bool:
        """Whether a running engine can be left alone when its entry changes to `other`."""
        return all(getattr(self, field) == getattr(other, field) for field in _FIXED_AT_LAUNCH)


class Team(Struct, frozen=True, kw_only=True):
    config: str
    state_dir: str
    agents: dict[str, Agent]
    lead: str | None = None
    mail: MailRules = MailRules()
    caps: Caps = Caps()
    prices: dict[str, Price] = {}
    notify: tuple[str, ...] = ()  # The process that sends a notification fills in their variables.
    notify_desktop: bool = True
    notify_done: bool = True
    joined: dict[str, str] = {}  # By name, a mark that is new each time it is added. The supervisor fills it in.


class TeamFile:
    """The running team. The supervisor replaces the file on `reload`, so every process follows without the bus."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._stamp = self._stat()
        self._team = self._read()

    def current(self) -> Team:
        try:
            if (stamp := self._stat()) != self._stamp:
                self._team, self._stamp = self._read(), stamp
        except (OSError, msgspec.DecodeError):
            pass  # The limits last read stay in force.
        return self._team

    def _stat(self) -> tuple[int, int]:
        status = os.stat(self._path)
        return status.st_ino, status.st_mtime_ns

    def _read(self) -> Team:
        with open(self._path, "rb") as file:
            return msgspec.json.decode(file.read(), type=Team)
