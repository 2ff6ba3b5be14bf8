"""Tells which permission requests Codex would put to the owner.

Its hook comes before the owner's hooks have decided, before the automatic reviewer, and before a look at what the
owner has allowed for the session. A request that any of those may settle is not held. It gets a card all the same if
Codex then shows its dialog.
"""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ....config.errors import UserError
from ..common.patches import patched_files
from ..facts import Call, Hook, Setup
from .rollouts import current_settings

_ALIASES = {"apply_patch": ("Write", "Edit")}  # A hook's matcher may name a tool by these too.
_APPS = "mcp__codex_apps__"
# In a dialog that nobody has moved in, these answer it for this once: y, 1, Enter, n, Esc and Ctrl-C.
_PLAIN_ANSWER = re.compile(rb"[y1\rn\x1b\x03]|\x1b\[(13|27|99;5)(;[\d:]+)?u")

_Subject = tuple[str | None, str]  # a thread, with a file or a command


class OtherDeciders(Struct, frozen=True):
    """What the owner's settings put beside inview's hook, or behind it."""

    hook_matchers: Sequence[str] = ()  # one for each of the owner's permission hooks that can decide
    reviews_apps: bool = False


class Approvals:
    """The launcher, the hooks and the transcript reader share this."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._others = OtherDeciders()
        self._can_stop_model = False
        self._open: list[tuple[Call, set[_Subject]]] = []  # the requests that Codex's own dialog may be showing
        self._may_be_remembered: set[_Subject] = set()
        self._granted_in: dict[str | None, str | None] = {}  # by thread, the last turn that asked for permissions
        self._since_last_yield: list[Hook] = []

    def on_launch(self, others: OtherDeciders, can_stop_model: bool) -> None:
        self._others, self._can_stop_model = others, can_stop_model

    def reaches_owner(self, hook: Hook, call: Call, rollout: str | None) -> bool:
        if any(_matches(matcher, call.name) for matcher in self._others.hook_matchers):
            return False
        if call.name == "request_permissions" or (call.name.startswith(_APPS) and self._others.reviews_apps):
            return False
        # A grant may cover later patches, and may hand the rest of its turn to the reviewer.
        if hook.thread in self._granted_in and (
            self._granted_in[hook.thread] == hook.turn or call.name == "apply_patch"
        ):
            return False
        if (subjects := _subjects(hook, call)) and subjects <= self._may_be_remembered:
            return False
        settings = current_settings(self._setup, Path(rollout)) if rollout else []
        return bool(settings) and all(one.asks_the_owner for one in settings)

    def on_permissions_asked(self, hook: Hook) -> None:
        self._granted_in[hook.thread] = hook.turn

    # Codex records nowhere that the owner has chosen "don't ask again", so that is told from the keys.

    def on_request(self, hook: Hook, call: Call) -> None:
        self._open = [*self._open[-99:], (call, _subjects(hook, call))]
        self._since_last_yield = [*self._since_last_yield[-99:], hook]

    def on_over(self, call: Call) -> None:
        self._open = [entry for entry in self._open if (entry[0].name, entry[0].input) != (call.name, call.input)]

    def on_turn_over(self, thread: str | None) -> None:
        """A subagent's dialog may outlast the turn that started it."""
        self._open = [entry for entry in self._open if any(asker != thread for asker, _ in entry[1])]

    def on_owner_keys(self, keys: bytes) -> None:
        if not _PLAIN_ANSWER.fullmatch(keys):
            self._may_be_remembered.update(*(subjects for _, subjects in self._open))

    # An older Codex has no hook before a model request, so only its own dialog can make its model wait.

    def on_script_yielded(self) -> None:
        self._since_last_yield = []

    def may_keep_holding(self, hook: Hook) -> bool:
        return self._can_stop_model or any(one.asked is hook.asked for one in self._since_last_yield)


def _matches(matcher: str, tool: str) -> bool:
    """This errs towards a match."""
    with contextlib.suppress(re.error):
        return any(re.search(matcher, name) for name in (tool, *_ALIASES.get(tool, ())))
    return True


def _subjects(hook: Hook, call: Call) -> set[_Subject]:
    """What Codex remembers an approval by. It looks its MCP tools and its rules up before the hook."""
    text = call.input.get("command") if isinstance(call.input, dict) else None
    if isinstance(text, str) and call.name == "apply_patch":
        with contextlib.suppress(UserError):
            return {(hook.thread, os.path.normpath(Path(hook.cwd or "", file))) for file in patched_files(text)}
    return {(hook.thread, text)} if isinstance(text, str) and call.name == "Bash" else set()
