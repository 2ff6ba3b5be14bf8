"""Runs doctor's checks in a process of their own, and sees that nothing is left of them afterwards."""

import contextlib
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ...config.paths import Paths, replace_link
from ...config.text import span
from ..process import locks
from ..process.ending import Ending
from ..process.tree import MARKER, ProcessTracker
from . import state_folder
from .children import python
from .version_records import CheckOutcome

TIMEOUT = 900.0
FOLDER_PREFIX = "inview-check-"
_DOCTOR = f"{__name__.rsplit('.', 2)[0]}.doctor"  # It is in a layer above, so it is run and never imported.


class CheckProcess:
    def __init__(self, paths: Paths, version: str, agents: Sequence[str], niceness: int, now: float) -> None:
        """Raises OSError. The process ends by itself if this one dies, since its input then closes."""
        self._paths, self._started_at = paths, now
        folder = tempfile.mkdtemp(prefix=FOLDER_PREFIX)
        try:
            replace_link(paths.version_check, folder)
            self._process = subprocess.Popen(
                python(_DOCTOR, paths.state, folder, version, *agents),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"TMPDIR": folder, MARKER: os.path.basename(folder)},
                start_new_session=True,
            )
        except OSError:
            os.rmdir(folder)
            raise
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)

    def outcome(self, now: float) -> CheckOutcome | None:
        """None while it runs."""
        if self._process.poll() is None:
            if now - self._started_at < TIMEOUT:
                return None
            return CheckOutcome("failed", f"The checks did not finish within {span(TIMEOUT)}.")
        assert self._process.stdout
        os.set_blocking(self._process.stdout.fileno(), False)
        try:
            return msgspec.json.decode(self._process.stdout.read() or b"", type=CheckOutcome)
        except msgspec.DecodeError:
            return CheckOutcome("failed", "The checks ended with no result. See `inview logs supervisor`.")

    def close(self) -> None:
        with self._process:
            self._process.kill()
        clear_up(self._paths)


def clear_up(paths: Paths) -> None:
    """Ends the processes of the last check, and removes its files. Any supervisor may have started it."""
    with contextlib.suppress(OSError):
        folder = Path(os.readlink(paths.version_check))
        if _is_own_scratch(folder):
            _end_runs([folder.name])
            for trial in (Paths(str(state)) for state in folder.glob("*/state")):
                holders = (locks.last_holder(str(lock)) for lock in Path(trial.locks).glob("*"))
                _end_runs([holder.run for holder in holders if holder and holder.run])
                state_folder.clear(trial)
            shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.unlink(paths.version_check)


def _is_own_scratch(folder: Path) -> bool:
    """After a reboot, anyone may have made a folder of the old name."""
    status = folder.lstat()
    return folder.name.startswith(FOLDER_PREFIX) and stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()


def _end_runs(runs: Sequence[str]) -> None:
    processes = ProcessTracker(spares=False)
    for run in runs:
        processes.enrol(run, None)
    for run in runs:
        Ending(processes, run, "a version check").wait()
