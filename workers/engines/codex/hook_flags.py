"""The flags that add inview's hooks to Codex and trust them alone."""

import re
import tomllib
from collections.abc import Iterable

from msgspec import field

from ....config.errors import UserError
from ....config.team import Agent
from ..common.asking import DIALOG_HOOK_TIMEOUT
from ..common.options import given_words, has_option
from ..common.settings import dig, hook_command
from ..decoding import Payload, decode
from ..facts import Json, Setup
from . import app_server
from .approvals import OtherDeciders
from .arguments import last_value, working_folder
from .settings import OwnersSettings, given_overrides, override

_HOOK_TIMEOUT = 10
_BEFORE_MODEL = "PreModelRequest"
# The events that inview subscribes to, each with the settings that only its handler has.
_HANDLERS: dict[str, Json] = {
    "SessionStart": {},
    "UserPromptSubmit": {"additionalContextLimit": 0},  # Zero means no limit.
    "PreToolUse": {"onFailure": "block"},  # Otherwise a pause that outlasts the timeout lets a refused tool run.
    "PermissionRequest": {"timeout": DIALOG_HOOK_TIMEOUT},
    _BEFORE_MODEL: {"timeout": DIALOG_HOOK_TIMEOUT},  # A version that lacks this event ignores it.
    "PostToolUse": {},
    "PreCompact": {},
    "Stop": {},
    "Interrupt": {"timeout": 3},  # Codex allows no more.
}
_SWITCHES = ("hooks", "codex_hooks")
_ENABLE = ["--enable", "hooks"]
_OPT_IN = (
    "`features.hooks = false` in its settings turns hooks off, and inview's cannot run without the managed ones. "
    "To run them all, set `enable_hooks: true` for this agent"
)


class _ListedHook(Payload, frozen=True, rename="camel"):
    key: str
    event_name: str
    current_hash: str
    command: str | None = None
    is_managed: bool = False  # No setting can turn one of these off by itself.
    matcher: str | None = None
    enabled: bool = True
    is_async: bool = field(default=False, name="async")  # Codex does not wait for its reply.


class HookFlags:
    def __init__(self, setup: Setup) -> None:
        """Asks Codex, which is slow. This and `flags` raise as `app_server.ask` does."""
        self._setup = setup
        # Codex ignores what a hook that exits with 0 writes to stderr, so that is not redirected.
        self._command = hook_command(setup.hook, hide_errors=False)
        # A later `-c` replaces an earlier one, so hooks in the agent's own arguments are repeated in inview's.
        given_groups, self._given_trust = _given_hooks(given_overrides(setup.agent))
        self._groups: dict[str, list[str]] = {}
        for event, extra in _HANDLERS.items():
            handler = {"type": "command", "command": self._command, "timeout": _HOOK_TIMEOUT} | extra
            self._groups[event] = override(f"hooks.{event}", [*given_groups.get(event, []), {"hooks": [handler]}])
        # Without `--enable`, the answer shows whether the owner has turned hooks off.
        self._listed, self.settings = app_server.ask(setup, self._group_flags)
        if _never_asks(setup.agent, self.settings):  # It would only delay each request.
            del self._groups[_BEFORE_MODEL]
        self._hooks: list[_ListedHook] = []

    def flags(self) -> list[str]:
        """Where the owner has turned hooks off, inview's run and every other stays off."""
        setup = self._setup
        listed = self._listed or app_server.ask(setup, [*_ENABLE, *self._group_flags]).hooks
        hooks = self._hooks = [decode(hook, _ListedHook, setup.report) for hook in listed]
        own = [hook for hook in hooks if hook.command == self._command]
        if not any(hook.event_name == "preToolUse" for hook in own):
            raise UserError("it left them out of its list of hooks")
        state = self._given_trust
        if others_stay_off(setup.agent, self.settings):
            if any(hook.is_managed for hook in hooks):
                raise UserError(_OPT_IN)
            # The trusted ones include those of a named profile and of other projects, which are not listed here.
            trusted = [key for table in self.settings.everywhere("hooks", "state") for key in table]
            state = {key: {"enabled": False} for key in (*state, *trusted)}
            # Without its hash, Codex would ask the owner to review even a hook that is off.
            state |= {hook.key: {"trusted_hash": hook.current_hash, "enabled": False} for hook in hooks}
        # Codex trusts a hook by its hash. Asking for the hashes outlasts any change in how they are made.
        trust = {hook.key: {"trusted_hash": hook.current_hash, "enabled": True} for hook in own}
        return [*_ENABLE, *self._group_flags, *override("hooks.state", state | trust)]

    @property
    def _group_flags(self) -> list[str]:
        return [word for flag in self._groups.values() for word in flag]

    def can_stop_model(self) -> bool:
        """Whether Codex will wait for inview before a model request. This and `other_deciders` come after `flags`."""
        is_known = any(hook.event_name == "preModelRequest" for hook in self._hooks)
        return is_known and _BEFORE_MODEL in self._groups

    def other_deciders(self) -> OtherDeciders:
        others = [hook for hook in self._hooks if hook.command != self._command and hook.enabled and not hook.is_async]
        matchers = [hook.matcher or "" for hook in others if hook.event_name == "permissionRequest"]
        matchers += ["" for source in self.settings.left_out if dig(source, "hooks", "PermissionRequest")]
        return OtherDeciders(
            hook_matchers=() if others_stay_off(self._setup.agent, self.settings) else matchers,
            reviews_apps=any(map(_names_a_reviewer, self.settings.everywhere("apps"))),
        )


def others_stay_off(agent: Agent, settings: OwnersSettings) -> bool:
    """A project that is not yet trusted counts, since Codex runs in it once the owner has said yes."""
    given = [layer.config for layer in settings.layers if layer.name.type == "sessionFlags"]
    awaited = [] if settings.distrusts(working_folder(agent)) else settings.awaiting_trust
    now = _switch(settings.get("features", name) for name in _SWITCHES)
    once_trusted = _switch(dig(source, "features", name) for name in _SWITCHES for source in (*given, *awaited))
    return not (agent.enable_hooks or (now and once_trusted))


def _never_asks(agent: Agent, settings: OwnersSettings) -> bool:
    """If the owner changes this in `/permissions`, requests are held as on a version with no such hook."""
    policy = last_value(agent, "-a", "--ask-for-approval") or settings.get("approval_policy")
    return policy == "never" or has_option(given_words(agent), "--yolo", "--dangerously-bypass-approvals-and-sandbox")


def _names_a_reviewer(table: Json) -> bool:
    """An app may have one of its own, and so may each account that is linked to it."""
    inner = (value for value in table.values() if isinstance(value, dict))
    return table.get("approvals_reviewer") not in (None, "user") or any(map(_names_a_reviewer, inner))


def _switch(values: Iterable[object]) -> bool:
    return next((value for value in values if value is not None), True) is not False


def _given_hooks(overrides: list[str]) -> tuple[dict[str, list[Json]], Json]:
    """The groups of hooks that the agent's arguments add to each event, and the hooks that they trust."""
    hooks: Json = {}
    try:
        for given in overrides:
            if re.match(r"\s*hooks\s*[.=]", given):
                hooks |= tomllib.loads(given)["hooks"]
        return {event: list(hooks.get(event, [])) for event in _HANDLERS}, dict(hooks.get("state", {}))
    except (ValueError, TypeError):
        raise UserError("a `-c hooks` setting in the agent's arguments is not valid") from None
