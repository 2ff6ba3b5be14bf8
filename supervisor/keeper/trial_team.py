"""A team that doctor has made for a trial. If doctor is killed, the team ends and removes itself."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from ...config.paths import Paths
from . import state_folder

SCRATCH_PREFIX = "inview-doctor-"


class TrialTeam(NamedTuple):
    scratch: Path  # the folder that holds all of the trial, its state too
    doctors_pid: int

    @staticmethod
    def declare(paths: Paths) -> None:
        """Doctor calls this before it starts the team's supervisor."""
        state_folder.make_state_dir(paths)
        Path(paths.trial).write_text(str(os.getpid()))

    @staticmethod
    def find(paths: Paths) -> "TrialTeam | None":
        scratch = Path(paths.state).parent
        try:
            pid = int(Path(paths.trial).read_text())
        except (OSError, ValueError):
            return None
        return TrialTeam(scratch, pid) if scratch.name.startswith(SCRATCH_PREFIX) else None

    @property
    def is_abandoned(self) -> bool:
        """Only the team's supervisor may ask, since it is doctor's child."""
        return os.getppid() != self.doctors_pid

    def remove(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
