"""Starts or resumes Codex with inview's hooks and tools, and finds what turns those hooks off."""

import glob
import re
import shlex
import tomllib
from pathlib import Path

from ....config.errors import UserError
from ..common.options import given_words, has_option, option_values
from ..common.settings import dig, hook_command
from ..decoding import Payload, decode
from ..facts import Cause, Json, Launch, Limits, Setup
from ..fault_guard import describe_error
from ..interface import Launcher
from . import app_server
from .sandbox import narrow_sandbox
from .settings import MANAGED_FILES, codex_home, given_overrides, override, read_toml

_HOOK_TIMEOUT = 10
# The events that inview subscribes to, each with the settings that only its handler has.
_HANDLERS: dict[str, Json] = {
    "SessionStart": {},
    "UserPromptSubmit": {"additionalContextLimit": 0},  # Zero means no limit.
    "PreToolUse": {"onFailure": "block"},  # Otherwise a pause that outlasts the timeout lets a refused tool run.
    "PermissionRequest": {},
    "PostToolUse": {},
    "PreCompact": {},
    "Stop": {},
    "Interrupt": {"timeout": 3},  # Codex allows no more.
}


class _ListedHook(Payload, frozen=True, rename="camel"):
    key: str
    event_name: str
    current_hash: str


class CodexLauncher(Launcher):
    def launch(self, limits: Limits | None) -> Launch:
        agent = self.setup.agent
        try:
            hook_flags, settings = self._hook_flags()
            bridge_error = None
        except (UserError, OSError, ValueError) as error:
            hook_flags, settings = [], {}
            bridge_error = f"Codex did not accept inview's hooks: {describe_error(error)}."
        sandbox = narrow_sandbox(self.setup, limits, settings) if limits and not bridge_error else None
        argv = [*agent.command, *(sandbox.args if sandbox else agent.args)]
        # The shared daemon would run this agent's tools outside its process tree, with another agent's variables.
        if "--no-daemon" not in agent.args:
            argv.append("--no-daemon")
        argv += [*hook_flags, *self._tool_flags(settings)]
        if not bridge_error:  # Near a usage limit, a menu that offers a cheaper model would hold mail up.
            argv += override("notice.hide_rate_limit_model_nudge", True)
        if sandbox:
            argv += sandbox.flags
        if conversation := self._resumable_conversation():
            argv += ["resume", conversation]
        return Launch(
            argv=argv,
            env=self.setup.env,
            conversation=conversation,
            resumed=conversation is not None,
            sandboxed=sandbox is not None and sandbox.holds_every_limit,
            bridge_error=bridge_error,
        )

    def _hook_flags(self) -> tuple[list[str], Json]:
        """The flags that add inview's hooks and trust them alone, and the owner's settings as Codex sees them."""
        # Codex ignores what a hook that exits with 0 writes to stderr, so that is not redirected.
        command = hook_command(self.setup.hook, hide_errors=False)
        # A later `-c` replaces an earlier one, so hooks in the agent's own arguments are repeated in inview's.
        given_groups, given_trust = _given_hooks(given_overrides(self.setup.agent))
        flags = ["--enable", "hooks"]
        for event, extra in _HANDLERS.items():
            handler = {"type": "command", "command": command, "timeout": _HOOK_TIMEOUT} | extra
            flags += override(f"hooks.{event}", [*given_groups.get(event, []), {"hooks": [handler]}])
        # Codex trusts a hook by its hash. Asking for the hashes outlasts any change in how they are made.
        answers = app_server.ask(self.setup, flags)
        own = [decode(hook, _ListedHook, self.setup.report) for hook in answers.hooks if hook.get("command") == command]
        if not any(hook.event_name == "preToolUse" for hook in own):
            raise UserError("it left them out of its list of hooks")
        trust = {hook.key: {"trusted_hash": hook.current_hash, "enabled": True} for hook in own}
        return flags + override("hooks.state", given_trust | trust), answers.settings

    def _tool_flags(self, settings: Json) -> list[str]:
        if not (tools := self.setup.tools):
            return []
        server = {"command": tools[0], "args": tools[1:], "default_tools_approval_mode": "approve"}
        flags = override("mcp_servers.inview", server)
        if settings.get("mcp_optional_startup_grace_ms") is None:  # A first turn could start without the tools.
            flags += override("mcp_optional_startup_grace_ms", 30_000)
        return flags

    def _resumable_conversation(self) -> str | None:
        """Before its first turn a conversation has no file, and Codex exits when it is told to resume that one."""
        if not (conversation := self.setup.conversation):
            return None
        files = codex_home(self.setup).glob(f"sessions/*/*/*/rollout-*-{glob.escape(conversation)}.jsonl*")
        return conversation if any(files) else None

    def resume_command(self, conversation: str) -> str:
        agent = self.setup.agent
        prefix = f"CODEX_HOME={shlex.quote(str(codex_home(self.setup)))} " if "CODEX_HOME" in agent.env else ""
        return prefix + shlex.join([*agent.command, "resume", conversation])

    def causes(self) -> list[Cause]:
        words = given_words(self.setup.agent)
        found = [
            _flag_cause(f"--disable {feature}", "turns hooks off")
            for feature in ("hooks", "codex_hooks")
            if feature in option_values(words, "--disable")
        ]
        for flag in ("--remote", "--cloud"):
            if has_option(words, flag):
                found.append(_flag_cause(flag, "runs the conversation away from inview's hooks"))
        for path in MANAGED_FILES:
            settings, remedy = read_toml(path), f"Ask whoever manages {path} to allow hooks, then restart the agent."
            if settings.get("allow_managed_hooks_only"):
                found.append(Cause(f"{path} sets `allow_managed_hooks_only`, which shuts out inview's hooks.", remedy))
            if dig(settings, "features", "hooks") is False:
                found.append(Cause(f"{path} sets `features.hooks = false`, which outranks inview's flags.", remedy))
        return found

    def scratch_paths(self) -> list[Path]:
        return [codex_home(self.setup) / "memories"]

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        return list(MANAGED_FILES)  # inview's flags outrank every other file.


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


def _flag_cause(flag: str, effect: str) -> Cause:
    remedy = f"Take `{flag}` out of the agent's arguments, reload, and restart the agent."
    return Cause(f"Codex is started with `{flag}`, which {effect}.", remedy)
