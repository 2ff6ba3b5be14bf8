"""Usage: python -m inview.supervisor.doctor STATE_DIR SCRATCH VERSION AGENT...

The supervisor runs this when these agents' engine has a new version. It prints one `CheckOutcome`.
"""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ...config.paths import Paths
from ...config.team import Agent, Team, TeamFile
from ..keeper.check_process import FOLDER_PREFIX
from ..keeper.version_records import CheckOutcome
from .diagnosis import run_trial
from .interrupts import interrupt_once
from .report import EngineReport
from .shell import ShellFindings
from .trial import built_in_preset
from .trial_agent import make_trial_agent

_CANNOT_RUN = "Its `command` does not run this version in a scratch home."


def check(team: Team, agents: Sequence[Agent], version: str) -> CheckOutcome:
    """One agent stands for all, and one whose hooks are answered gets the most checks.

    Its own `args` are left out. They can fail a trial on any version, as `--bare` does.
    """
    why_not = "Its agents have left the team."
    for agent in sorted(agents, key=lambda agent: not agent.bridge_traits.replies):
        trial_agent = make_trial_agent(replace(agent, args=tuple(built_in_preset(agent.engine).get("args", ()))))
        if trial_agent.not_started:
            why_not = trial_agent.not_started
        else:  # The owner's start-up files can start things, so only a doctor that was asked for runs them.
            return outcome_of(run_trial(trial_agent, ShellFindings(), [agent.name]), version)
    return CheckOutcome("skipped", why_not)


def outcome_of(report: EngineReport, version: str) -> CheckOutcome:
    if report.version != version:  # Such a launcher fails every trial, which says nothing about the version.
        return CheckOutcome("skipped", _CANNOT_RUN)
    reasons = [check.reason or name for name, check in report.checks.items() if check.result == "failed"]
    return CheckOutcome("failed", " ".join(reasons)) if reasons else CheckOutcome("passed")


def _end_with_supervisor() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    state, scratch, version, *names = sys.argv[1:]
    interrupt_once()
    try:
        threading.Thread(target=_end_with_supervisor, daemon=True).start()
        team = TeamFile(Paths(state).team).current()
        outcome = check(team, [team.agents[name] for name in names if name in team.agents], version)
        sys.stdout.buffer.write(msgspec.json.encode(outcome))
    except KeyboardInterrupt:
        sys.exit(1)
    finally:
        if os.path.basename(scratch).startswith(FOLDER_PREFIX):
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
