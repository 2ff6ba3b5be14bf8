"""Finds the settings, options and variables that keep Gemini CLI from running inview's hooks."""

from collections.abc import Iterator
from pathlib import Path

from ..common.gemini_family import setting_values, texts_in
from ..common.options import given_words, split_options
from ..facts import Cause, Setup
from .paths import GeminiPaths
from .settings import NAME, Settings

_GOOGLE_LOGINS = ("oauth-personal", "compute-default-credentials")
_OFF = ("", "0", "false")
_IN_A_SANDBOX = "runs all of Gemini CLI in a sandbox, from which hooks may not reach inview."
_ADMIN_CONTROLS = Cause(
    "Gemini CLI is signed in with Google, so an administrator's controls may have turned extensions off. "
    "inview's hooks are in an extension.",
    "Type /extensions at the agent's terminal. If it says that they are disabled, ask the administrator to allow them.",
)


def find_causes(setup: Setup, paths: GeminiPaths, settings: Settings) -> list[Cause]:
    """Admin controls come from Google and are in no file, so they are named only when nothing else explains it."""
    causes = [
        *_hook_switches(setup, paths, settings),
        *_extension_switches(paths, settings),
        *_sandbox(setup, settings),
    ]
    logins = setting_values([paths.agent_settings, *settings.files()], "security", "auth", "selectedType")
    if not causes and any(login in _GOOGLE_LOGINS for _, login in logins):
        return [_ADMIN_CONTROLS]
    return causes


def _hook_switches(setup: Setup, paths: GeminiPaths, settings: Settings) -> Iterator[Cause]:
    found: list[tuple[Path, str, bool]] = []  # The last says whether the agent's own copy could override it.
    for file, enabled in settings.values("hooksConfig", "enabled")[-1:]:
        if not enabled:
            found.append((file, "sets hooksConfig.enabled to false", not settings.outranks_the_copy(file)))
    for file, names in settings.values("hooksConfig", "disabled"):  # Gemini joins these lists.
        if NAME in texts_in(names):
            found.append((file, f"lists {NAME} in hooksConfig.disabled", file == paths.owner_settings))
    if not found and (paths.agent_settings, False) in setting_values([paths.agent_settings], "hooksConfig", "enabled"):
        found.append((paths.agent_settings, "sets hooksConfig.enabled to false", True))
    for file, does, can_override in found:
        if not can_override:
            yield _in_file(file, does)
        elif not setup.agent.enable_hooks:
            opt_in = "Set `enable_hooks: true` for this agent, which may turn your own and the project's hooks on too"
            yield Cause(f"{file} {does}.", f"{opt_in}, or remove that from {file}. Then restart the agent.")


def _extension_switches(paths: GeminiPaths, settings: Settings) -> Iterator[Cause]:
    for file, patterns in settings.values("security", "allowedExtensions"):
        if patterns:
            yield _in_file(file, "sets security.allowedExtensions, which keeps out the extension with the hooks")
    switches = paths.extension_switches
    rules = [rule for _, value in setting_values([switches], NAME, "overrides") for rule in texts_in(value)]
    if any(rule.startswith("!") for rule in rules):
        yield _in_file(switches, f"disables the {NAME} extension, which carries the hooks")


def _sandbox(setup: Setup, settings: Settings) -> Iterator[Cause]:
    """The variable overrides the option, and the option overrides the setting."""
    options = split_options(given_words(setup.agent))
    typed = [option for option in options if option.name in ("-s", "--sandbox", "--no-sandbox")]
    if variable := setup.env.get("GEMINI_SANDBOX", "").strip().lower():
        if variable not in _OFF:
            yield Cause(f"GEMINI_SANDBOX {_IN_A_SANDBOX}", "Set it to `false` in the agent's env.")
    elif typed:
        if typed[-1].name != "--no-sandbox" and "false" not in (typed[-1].attached, *typed[-1].following[:1]):
            yield Cause(f"--sandbox {_IN_A_SANDBOX}", "Remove it from the agent's args.")
    else:
        for file, value in settings.values("tools", "sandbox")[-1:]:
            switch = value.get("enabled", False) if isinstance(value, dict) else value
            if str(switch).lower() not in _OFF:
                remedy = f"Remove it from {file}, or set GEMINI_SANDBOX to `false` in the agent's env."
                yield Cause(f"tools.sandbox in {file} {_IN_A_SANDBOX}", remedy)


def _in_file(file: Path, does: str) -> Cause:
    return Cause(f"{file} {does}.", f"Remove that from {file}, then restart the agent.")
