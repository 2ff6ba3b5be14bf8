"""Takes the engine's process through the life cycle: it prepares the launch, starts it, and learns how it ended."""

import logging
import signal

import pexpect

from ...config.text import one_line, span
from ...supervisor.process.loop import Loop
from ...supervisor.process.tree import ProcessTracker
from ..engines.common.programs import is_older
from ..engines.fault_guard import describe_error
from ..launch.pipeline import LaunchPlan, Preparation, Step, launch_steps
from ..terminal.last_words import last_words
from ..terminal.pty import EnginePty
from . import life_cycle
from .life_cycle import Change
from .run import RunState

log = logging.getLogger(__name__)

_VERSION_WAIT = 8.0


class EngineProcess:
    def __init__(self, run: RunState, loop: Loop, pty: EnginePty, processes: ProcessTracker) -> None:
        self._run, self._loop, self._pty, self._processes = run, loop, pty, processes
        self._preparation: Preparation | None = None

    def prepare(self, bridge_step: Step) -> None:
        run = self._run
        run.life.advance(Change.MAY_START, run.now)
        self._preparation = Preparation(run.engine, launch_steps(run.team, run.engine, bridge_step), self._loop.nudge)

    def start_if_prepared(self) -> int | None:
        """Returns the engine's pid once it has been started."""
        run, result = self._run, self._preparation and self._preparation.result
        if isinstance(result, LaunchPlan):
            return self._start(result)
        if result:
            self._end(Change.LAUNCH_FAILED, describe_error(result))
        elif run.now - run.life.since >= life_cycle.PREPARE_TIMEOUT:
            self._end(Change.LAUNCH_TIMED_OUT, span(life_cycle.PREPARE_TIMEOUT))
        return None

    def _start(self, plan: LaunchPlan) -> int | None:
        run, launch = self._run, plan.launch
        try:
            pid = self._pty.spawn(launch.argv, launch.env, plan.cwd)
        except (OSError, ValueError, pexpect.ExceptionPexpect) as error:
            self._end(Change.LAUNCH_FAILED, one_line(str(error)).rstrip("."))
            return None
        log.info("Started %s as pid %d, in %s conversation", launch.argv[0], pid, "its" if launch.resumed else "a new")
        self._processes.enrol(run.id, pid)
        run.life.advance(Change.STARTED, run.now)
        run.on_started(plan)
        return pid

    def check_for_exit(self) -> None:
        if (code := self._pty.exit_code()) is None:
            return
        run = self._run
        if code == 0 and run.activity.owner_typed_last(run.now):
            run.conversation.on_clean_exit()
            self._end(Change.QUIT_BY_OWNER)
            return
        how = f"exited with status {code}." if code > 0 else f"was killed by signal {-code}."
        if code == 0:
            how = "exited with status 0, though nobody had asked it to stop."
        if said := last_words(self._pty.terminal.contents()):
            how += f" Its last words: {said}"
        if code > 0 and (too_old := self._too_old()):
            how = f"{how.rstrip('.')}. {too_old}"
        if code == 0 and not run.agent.bridge_traits.reports:
            self._end(Change.FINISHED, how)
        else:
            self._end(Change.ENGINE_KILLED if code == -signal.SIGKILL else Change.CRASHED, how)

    def _too_old(self) -> str | None:
        """What to tell the owner, if the engine is older than any that is known to work."""
        traits = self._run.engine.traits
        if not (oldest := traits.oldest_version):
            return None
        version = self._await_version()
        if not version or not is_older(version, oldest):
            return None
        return f"{traits.product} {version} is too old: the oldest that inview works with is {oldest}, so upgrade it."

    def _await_version(self) -> str | None:
        """An engine that rejects its command line ends before the run has learnt its version."""
        finder, deadline = self._run.cause_finder, self._loop.now + _VERSION_WAIT
        while finder.reported_version is None and self._loop.now < deadline:
            self._loop.turn(0.05)
        return finder.version

    def stop(self) -> None:
        """Give the engine time to save its conversation.

        A frozen one is killed as it stands, since on waking it could run the very tool that it was paused to prevent.
        """
        run = self._run
        run.life.advance(Change.ASKED_TO_STOP, run.now)
        if (pid := self._pty.pid) and run.pause.frozen:
            log.info("Sent SIGKILL to the paused engine, pid %d", pid)
            self._processes.kill_engine(run.id)
        elif pid:
            log.info("Sent SIGTERM to the engine, pid %d", pid)
            self._processes.signal_group(run.id, pid, signal.SIGTERM)
            deadline = self._loop.now + life_cycle.STOP_TIMEOUT
            while self._pty.exit_code() is None and self._loop.now < deadline:
                self._loop.turn(0.05)
        run.life.advance(Change.STOPPED, run.now)

    def _end(self, change: Change, particulars: str = "") -> None:
        life = self._run.life
        life.advance(change, self._run.now, particulars)
        log.info("The run has ended. %s", life.outcome and life.outcome.detail)
