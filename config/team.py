"""A team with every default, preset and path resolved. This is all that running processes see of the config."""

from typing import Literal

from msgspec import Struct

Bridge = Literal["hooks", "plugin", "proxy", "none"]
ChecksIn = Literal["start", "first_prompt"]
OnSilence = Literal["warn", "pause", "restart"]


class Watch(Struct, frozen=True):
    grace: float = 60
    silence: float = 180
    confirm: float = 3
    on_silence: OnSilence | None = None  # None: pause where the hook alone enforces `folders.write`, else warn


class Folders(Struct, frozen=True):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] | None = None  # None: anywhere that is not a teammate's


class Caps(Struct, frozen=True):
    tokens: int | None = None
    cost: float | None = None


class Price(Struct, frozen=True):
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class Breaker(Struct, frozen=True):
    repeats: int = 8
    refuse_after: int = 3
    gap: float = 10
    pause: bool = False


class MailRules(Struct, frozen=True):
    forward_after: float | None = 120  # None: never
    max_hops: int = 25


class Agent(Struct, frozen=True, kw_only=True):
    name: str
    command: tuple[str, ...]
    cwd: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    folder: str | None = None  # None: it owns no folder
    preset: str | None = None
    engine: str = "generic"  # the module in workers/engines
    bridge: Bridge = "none"
    checks_in: ChecksIn = "start"
    can_receive_inbox: bool = False
    prompt: str | None = None
    resume: str | None = None
    sandbox: bool = True  # whether to pass folder limits to the engine's own sandbox
    watch: Watch = Watch()
    folders: Folders | None = Folders()  # None: the folder check is off
    caps: Caps = Caps()
    breaker: Breaker | None = Breaker()


class Team(Struct, frozen=True, kw_only=True):
    config: str
    state_dir: str
    agents: dict[str, Agent]
    lead: str | None = None
    mail: MailRules = MailRules()
    caps: Caps = Caps()
    prices: dict[str, Price] = {}


def title(name: str) -> str:
    """An agent's name as it is written in a sentence."""
    return name[:1].upper() + name[1:]
