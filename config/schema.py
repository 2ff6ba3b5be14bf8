"""The keys of inview.yaml. A key that is left out takes its default from `team.py`."""

from typing import Annotated

from msgspec import Meta, Struct

from .bridges import BridgeName
from .team import BreakerRules, Caps, ChecksIn, Folders, MailRules, PathText, Price, Proxy, Watch

Words = Annotated[tuple[str, ...], Meta(extra={"form": "words"})]  # a list, or one string split as a shell would


class Preset(Struct, kw_only=True):
    command: Words = ()
    args: Words = ()
    env: dict[str, str] = {}
    engine: str = "generic"
    bridge: BridgeName = "none"
    proxy: Proxy = Proxy()
    checks_in: ChecksIn = "start"
    can_receive_inbox: bool | None = None
    sandbox: bool = True
    enable_hooks: bool = False
    watchdog: Watch = Watch()
    folders: Annotated[Folders | None, Meta(extra={"none": "off"})] = Folders()
    caps: Caps = Caps()
    breaker: Annotated[BreakerRules | None, Meta(extra={"none": "off"})] = BreakerRules()


class AgentEntry(Preset, kw_only=True):
    preset: str | None = None
    folder: PathText | None = None
    prompt: str | None = None
    resume: str | None = None


class ConfigFile(Struct, kw_only=True):
    agents: dict[str, AgentEntry]
    lead: str | None = None
    state_dir: PathText | None = None
    presets: dict[str, Preset] = {}
    watchdog: Watch = Watch()
    mail: MailRules = MailRules()
    folders: Annotated[Folders | None, Meta(extra={"none": "off"})] = Folders()
    breaker: Annotated[BreakerRules | None, Meta(extra={"none": "off"})] = BreakerRules()
    caps: Caps = Caps()
    prices: dict[str, Price] = {}
    notify: tuple[str, ...] = ()
    notify_desktop: bool = True
    notify_done: bool = True
