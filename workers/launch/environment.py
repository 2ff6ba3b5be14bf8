"""The variables that an agent's engine gets."""

import fnmatch
import os

from ...config.team import VARIABLE, Agent, Team
from ..engines import all_engines

# These describe the terminal or the agent in which inview was started, and not the one that the engine gets.
_NOT_INHERITED = ("INVIEW_HOOK", "INVIEW_AGENT", "TMUX", "TMUX_PANE", "STY", "TERM_PROGRAM*", "COLUMNS", "LINES")
_ALWAYS_KEPT = ("HOME", "USER", "LOGNAME", "PATH")


def environment(team: Team, agent: Agent) -> dict[str, str]:
    patterns = [*_NOT_INHERITED, *(name for engine in all_engines().values() for name in engine.session_variables)]
    patterns += [name for url in team.notify for name in VARIABLE.findall(url)]  # They hold the owner's tokens.
    patterns = [pattern for pattern in patterns if pattern not in _ALWAYS_KEPT]
    dropped = {name for pattern in patterns for name in fnmatch.filter(os.environ, pattern)}
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    return inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PWD": agent.cwd} | agent.env
