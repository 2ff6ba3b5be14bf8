"""Runs an agent's hook through the owner's real shell and start-up files.

Those files may export keys, so no engine ever reads them: only the shim runs here, in a shell of its own. Where one of
them prints, the trial gets a made-up file that prints too, which shows whether the real engine copes.
"""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...config.paths import Paths
from ...config.team import Team
from ...workers.engines import all_engines
from ...workers.launch.quiet_shell import quiet_variables, spoiled_replies
from ...workers.launch.setup import make_setup
from ...workers.launch.startup_files import HookRunner, Kind
from ..bus.messages import Cause
from ..keeper.state_folder import install_shim
from .isolation import Scratch, with_scratch_state

_NOISE = "echo 'Welcome to the trial.'\n"


class ShellFindings(NamedTuple):
    noisy: tuple[Kind, ...] = ()  # the start-up files that print, and that inview tries to keep from the hook
    causes: tuple[Cause, ...] = ()  # what spoils replies all the same


def examine_shell(team: Team, name: str) -> ShellFindings:
    agent = team.agents[name]
    hook_shell = all_engines()[agent.engine].hook_shell
    # An engine that inview does not know may well use no shell that prints.
    if not agent.bridge_traits.replies or hook_shell in ("none", "unknown"):
        return ShellFindings()
    with Scratch() as scratch:
        team = with_scratch_state(team, name, scratch)
        install_shim(Paths(team.state_dir))
        setup = make_setup(team, name, "doctor", None)
        runner = HookRunner(hook_shell, setup.hook, setup.env, agent.cwd)
        noisy = runner._replace(hook_shell="unknown").spoilers(avoidable_only=True)
        as_launched = runner._replace(env=setup.env | quiet_variables(runner))
        return ShellFindings(tuple(file.kind for file in noisy), tuple(spoiled_replies(as_launched)))


def imitate_noise(noisy: Collection[Kind], home: Path) -> dict[str, str]:
    """Writes the made-up files in a trial's home, and returns the variables that lead to them."""
    variables = {}
    if "bashrc" in noisy:
        (home / ".bashrc").write_text(_NOISE)
    if "bash_env" in noisy:
        (home / ".bash_env").write_text(_NOISE)
        variables |= {"BASH_ENV": str(home / ".bash_env")} | ({} if "bashrc" in noisy else {"SHLVL": "1"})
    if "zshenv" in noisy:
        (home / ".zshenv").write_text(_NOISE)
        variables["SHELL"] = shutil.which("zsh") or "zsh"
    return variables
