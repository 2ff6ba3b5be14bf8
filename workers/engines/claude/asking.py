"""Words what Claude Code's permission hook asks. The same hook announces its questions and its plans."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ..common.asking import asked_for, asked_questions
from ..common.settings import dig, read_json
from ..decoding import Payload, decode
from ..facts import Asked, Call, Json, Setup
from . import paths
from .settings import given_settings

_EVENT = "PermissionRequest"


class _Input(Payload, frozen=True):
    plan: str = ""


def asked(call: Call, subagent: bool, setup: Setup) -> Asked:
    """A question or a plan needs a choice that allow and deny do not make."""
    if call.name == "AskUserQuestion":
        return asked_questions(call.input, setup.report)
    if call.name == "ExitPlanMode":
        return Asked("asks you to approve a plan", decode(call.input, _Input, setup.report).plan)
    request = asked_for(call, answerable=True, is_mcp=call.name.startswith("mcp__"))
    if not subagent:
        return request
    # A subagent in the background, where most run, has no dialog until the hooks have replied. If another hook
    # settled the request, nothing would show that, and its card would stay for as long as the tool ran.
    has_other_hook = any(dig(settings, "hooks", _EVENT) for settings in _hook_sources(setup))
    return replace(request, hides_dialog=True, answerable=not has_other_hook)


def _hook_sources(setup: Setup) -> Iterator[Json]:
    yield from map(read_json, (paths.user_settings(setup), *paths.project_settings(setup), *paths.managed_settings()))
    with contextlib.suppress(OSError, ValueError):
        yield given_settings(setup.agent).content
    plugins = read_json(paths.config_folder(setup) / "plugins/installed_plugins.json").get("plugins")
    for installs in plugins.values() if isinstance(plugins, dict) else ():
        for install in installs if isinstance(installs, list) else [installs]:
            if isinstance(folder := dig(install, "installPath"), str):
                yield read_json(Path(folder, "hooks/hooks.json"))
