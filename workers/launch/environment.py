"""The variables that an agent's engine gets."""

import fnmatch
import os
import re
from functools import cache

from ...config.team import VARIABLE, Agent, Team
from ...supervisor.process.shared_use import MULTIPLEXER_VARIABLES
from ..engines import all_engines
from .quiet_shell import owners_variables

# These describe the terminal or the agent in which inview was started, and not the one that the engine gets.
_NOT_INHERITED = (
    *("INVIEW_HOOK", "INVIEW_AGENT", "TERM_PROGRAM*", "COLUMNS", "LINES"),
    *(*MULTIPLEXER_VARIABLES, "TMUX_PANE", "ZELLIJ_PANE_ID", "ZELLIJ_SESSION_NAME"),
    # By these, an engine knows an IDE's terminal, and connects to that IDE or installs its extension there.
    *("VSCODE_*", "CURSOR_TRACE_ID", "TERMINAL_EMULATOR", "__CFBundleIdentifier"),
)
_GIT_HELPERS = ("GIT_ASKPASS", "SSH_ASKPASS", "GIT_EDITOR")
_ALWAYS_KEPT = ("HOME", "USER", "LOGNAME", "PATH")


def environment(team: Team, agent: Agent) -> dict[str, str]:
    left_out = {name for url in team.notify for name in VARIABLE.findall(url)}  # These are the owner's tokens.
    if ides_helper := os.environ.get("VSCODE_GIT_ASKPASS_MAIN"):  # The scripts beside it need the IDE's variables.
        folder = os.path.dirname(ides_helper)
        left_out |= {name for name in _GIT_HELPERS if os.environ.get(name, "").strip('"').startswith(folder)}
    inherited = {
        name: value
        for name, value in owners_variables(os.environ).items()
        if name in _ALWAYS_KEPT or not (name in left_out or not_inherited().match(name))
    }
    return inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PWD": agent.cwd} | agent.env


@cache
def not_inherited() -> re.Pattern[str]:
    """Matches the names above, and those of every engine's session variables."""
    patterns = [*_NOT_INHERITED, *(name for engine in all_engines().values() for name in engine.session_variables)]
    return re.compile("|".join(map(fnmatch.translate, patterns)))
