"""The worker process: one loop over the engine's terminal, its hooks, its transcript and the bus."""

import logging
import math
import os
import signal
import time

import pexpect

from ..config.errors import UserError
from ..config.names import title
from ..config.paths import Paths
from ..config.team import TeamFile
from ..config.text import one_line
from ..hookshim.shim import TOOL_LABEL
from ..supervisor.bus import messages as m
from ..supervisor.bus.link import Incoming, Link
from ..supervisor.bus.requests import PendingRequests
from ..supervisor.process.loop import Loop
from ..supervisor.process.tree import ProcessTracker
from .bridges.hooks.nested import NestedEngineFilter
from .bridges.hooks.replies import Replies
from .bridges.hooks.server import HookRequest, HookServer
from .bridges.proxy.bridge import ProxyBridge
from .engines.facts import Launch, Record, ScreenState
from .guards.freezer import Freezer
from .guards.pause import Enforcer
from .launch import environment
from .mail import wording
from .mail.courier import Courier
from .mail.tools import TeamTools
from .mail.typist import Typist
from .sight.heartbeat import Reporter
from .sight.transcript_follower import TranscriptFollower
from .state.run import Run
from .state.saved import Assignment, Outcome, SavedStateFile
from .terminal.pty import EnginePty
from .terminal.viewers import Viewers

TICK = 0.05  # while anything is happening
PENDING_TICK = 0.25  # while a rule's time is running
LIVELY_FOR = 4.0  # after the last output or hook
DISCOVER = 0.3
ECHO, REDRAW = 0.5, 1.0  # Output this soon after a key or a resize is not the engine's own work.
STOP_TIMEOUT = 3.0

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, assignment: Assignment, lock: int) -> None:
        self._name, self._id = assignment.name, assignment.run
        self._paths = paths = Paths(assignment.state_dir)
        self._team = TeamFile(paths.team)
        self._memory, self._memory_file = assignment.memory, SavedStateFile(paths, self._name)
        self._loop = Loop()
        self._loop.catch(signal.SIGTERM, signal.SIGCHLD)
        self._console = EnginePty(self._loop, self._on_output)
        self._processes = ProcessTracker()
        self._freezer = Freezer(self._processes, self._id, paths.shim)
        self._link = Link.connect(paths.socket("bus"), self._name)
        self._loop.watch(self._link.socket, lambda: self._link.serve(self._obey))
        self._errands = PendingRequests(self._link)

        team = self._team.current()
        self._engine = environment.make_engine(team, self._name, self._id, self._memory.conversation)
        self._run = Run(team, self._engine, self._memory, Courier(self._name, self._id, self._memory, self._errands))
        self._witness = TranscriptFollower(self._engine, self._memory.offsets, time.time())
        self._reporter = Reporter(self._id, self._run, self._console, self._witness, self._link, lock)
        self._replies = Replies(self._run, self._read_transcript, self._reporter.note)
        self._enforcer = Enforcer(self._run, self._freezer, self._replies, self._reporter)
        self._typist = Typist(self._run, self._console)
        self._tools = TeamTools(self._run, self._errands, self._replies)
        self._viewers: Viewers | None = None
        self._proxy: ProxyBridge | None = None
        self._launch: Launch | None = None
        self._stopping = False

        self._paused_for = self._clock_mark = 0.0
        self._lively_at = self._echo_until = self._drill_until = self._discover_at = 0.0
        self._step_at = 0.0

    # Life

    def live(self) -> None:
        """Returns when the engine has ended, or on SIGTERM."""
        self._listen()
        while not self._loop.caught(signal.SIGTERM):
            may_start = not self._memory.paused and (not self._proxy or self._proxy.settled)
            if not self._launch and may_start and not self._start_engine():
                return
            self._loop.turn(self._step_at - self._loop.now)
            self._advance_clock()
            if self._loop.caught(signal.SIGCHLD) and (code := self._console.exit_code()) is not None:
                self._engine_ended(code)
                return
            if self._loop.now >= self._step_at:
                self._step()
        self._stop_engine()

    def end(self) -> None:
        self._read_transcript()
        if self._proxy:
            self._proxy.close()
        self._memory_file.save(self._memory)
        self._reporter.save_screen()
        if self._viewers:
            self._viewers.draw()
        if outcome := self._memory.outcome:
            self._reporter.last_beat("stopped" if outcome.kind == "clean" else "down")
        self._processes.reap(self._id)
        self._link.socket.context.destroy(linger=20)

    def _listen(self) -> None:
        paths, secret = self._paths, environment.new_secret()
        if proxy := self._run.agent.proxy:
            self._proxy = ProxyBridge(proxy, self._loop, self._run, self._typist, self._stir, self._in_drill)
        try:
            self._viewers = Viewers(
                self._loop,
                paths.socket("terminal", self._name),
                self._name,
                self._console.terminal,
                self._on_input,
                self._on_resize,
            )
            if self._run.agent.bridge != "none":
                self._reporter.hooks = HookServer(self._loop, paths.socket("hooks", self._name), secret, self._on_hook)
                environment.issue_ticket(self._engine, secret)
        except OSError as error:
            self._run.ledger.bridge_error = f"inview could not set up its own socket or files: {error}."

    def _start_engine(self) -> bool:
        memory, run = self._memory, self._run
        proxy_error = self._proxy.direct(self._engine.setup.env) if self._proxy else None
        try:
            self._launch = launch = self._engine.launch()
            pid = self._console.spawn(launch, run.agent.cwd)
        except (OSError, pexpect.ExceptionPexpect, UserError) as error:
            log.warning("The engine could not be started: %s", error)
            memory.outcome = Outcome(self._id, "failed", f"It could not be started: {one_line(str(error))}")
            return False
        log.info("Started %s as pid %d%s", launch.argv[0], pid, ", continuing its conversation" * launch.resumed)
        self._processes.enrol(self._id, pid)
        self._replies.lineage = NestedEngineFilter(pid)
        self._reporter.sandboxed = launch.sandboxed
        run.ledger.bridge_error = proxy_error if self._proxy else run.ledger.bridge_error or launch.bridge_error
        if memory.tally.since is None:
            memory.tally.since = time.time()
        if launch.conversation:
            run.keep_conversation(launch.conversation)
        if self._engine.has_transcript and not launch.resumed:
            memory.prompted = False  # A new conversation has not heard it.
        if run.agent.prompt and not memory.prompted:
            run.courier.post_to_self("prompt", run.agent.prompt, lambda: setattr(memory, "prompted", True))
        if launch.resumed and memory.interrupted:
            run.ask_to_carry_on()
        self._reporter.detective.learn_version()
        self._stir()
        return True

    def _engine_ended(self, code: int) -> None:
        how = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"
        log.info("The engine %s", how)
        last_words = one_line(" ".join([row for row in self._console.terminal.rows() if row.strip()][-3:]), 300)
        kind = "clean" if code == 0 else "killed" if code == -signal.SIGKILL else "failed"
        said = f" Its last words: {last_words}" if last_words and code else ""
        self._memory.outcome = Outcome(self._id, kind, f"It {how}.{said}")
        self._memory.interrupted &= code != 0

    def _stop_engine(self) -> None:
        """Let the engine save its conversation. A paused one does no more work, and is killed as it stands."""
        self._memory_file.save(self._memory)
        if self._freezer.frozen or not (pid := self._console.pid):
            return
        self._stopping = True
        self._processes.update()
        os.killpg(pid, signal.SIGTERM)
        deadline = self._loop.now + STOP_TIMEOUT
        while self._console.exit_code() is None and self._loop.now < deadline:
            self._loop.turn(TICK)

    # Input

    def _advance_clock(self) -> None:
        if self._freezer.frozen:
            self._paused_for += self._loop.now - self._clock_mark
        self._clock_mark = self._loop.now
        self._run.now = self._loop.now - self._paused_for

    def _stir(self, within: float = 0) -> None:
        self._advance_clock()
        self._lively_at = self._loop.now
        self._step_at = min(self._step_at, self._loop.now + within)

    def _on_output(self, output: bytes) -> None:
        if self._viewers:
            self._viewers.show(output)
        self._stir(0 if self._run.waker.stage == "typed" else TICK)
        self._reporter.screen_changed = True
        self._run.activity_tracker.output(self._run.now)
        if self._loop.now >= self._echo_until:
            self._run.output()

    def _on_input(self, keys: bytes, typed: bool) -> None:
        if self._freezer.frozen:  # They would be acted on, unseen, at some later time.
            return
        self._console.write(keys)
        self._stir(TICK)
        self._echo_until = max(self._echo_until, self._loop.now + ECHO)
        if not typed:
            return
        self._run.activity_tracker.owner_keys(keys, self._run.now)
        if b"\r" in keys:
            self._run.ledger.entered(prompt=False)

    def _on_resize(self, columns: int, rows: int) -> None:
        self._echo_until = self._loop.now + REDRAW
        self._console.resize(columns, rows)
        self._stir(TICK)

    def _on_hook(self, request: HookRequest) -> None:
        self._stir(0.005)  # The shim gets the processor back first.
        self._follow_team()
        self._enforcer.hold()  # The engine is waiting for this hook, so it starts no other.
        if request.label == TOOL_LABEL:
            self._tools.call(request)
        elif self._proxy or self._in_drill():  # An agent has one bridge.
            request.answer()
        else:  # Its last hooks must not take mail, or pass for a finished turn.
            self._replies.answer(request, check_only=self._stopping)

    def _in_drill(self) -> bool:
        return self._loop.now < self._drill_until

    def _obey(self, incoming: Incoming) -> m.Message | None:
        run = self._run
        self._advance_clock()
        if isinstance(incoming.message, m.Inspect):
            return self._reporter.inspection(incoming.message)
        self._step_at = 0
        if incoming.ref < 0:
            self._errands.on_reply(incoming)
            return None
        match incoming.message:
            case m.Waiting() as waiting:
                run.courier.offer(waiting, incoming.sent)
            case m.Ping():
                self._reporter.repeat()
            case m.TeamSpend(others):
                run.others = others
            case m.Pause(why):
                self._enforcer.pause(why)
            case m.Resume():
                self._follow_team()
                self._enforcer.resume_for_owner()
                self._stir()
            case m.Retire() if not (
                run.activity_tracker.obstacle(run.now) or run.courier.carrying or self._memory.paused
            ):
                self._ask_for_restart()
            case m.Wake():
                if not run.wants_mail:
                    raise UserError(f"{title(self._name)} has no mail that can be delivered now.")
                run.waker.force()
            case m.Drill(seconds):
                if not self._reporter.hooks:
                    raise UserError(f"{title(self._name)} has no hooks to drop.")
                log.info(
                    "Drill: dropping hooks %s", "for the rest of this run" if seconds is None else f"for {seconds:g} s"
                )
                self._drill_until = self._loop.now + (math.inf if seconds is None else seconds)
        return m.Done()

    # The step

    def _step(self) -> None:
        run, now = self._run, self._loop.now
        self._follow_team()
        self._errands.resend_due()
        run.courier.report()
        if self._proxy and self._proxy.step():
            self._ask_for_restart()
        if self._console.pid and not self._freezer.frozen:
            self._observe(self._console.pid)
            self._retry_after_limit()
            if not self._memory.paused and self._typist.step():
                self._echo_until = now + ECHO
                self._stir()
        self._enforcer.step()
        self._memory_file.save(self._memory)
        lively = now - self._lively_at < LIVELY_FOR
        held = self._freezer.frozen or not self._launch
        beat_at = self._reporter.step(now, held, insist=lively)
        if self._viewers:
            self._viewers.tick(self._freezer.frozen)
        if run.waker.stage == "typed":
            self._step_at = now + min(self._engine.enter_delay, TICK)
        elif lively or self._errands or self._witness.behind or bool(self._memory.paused) != held:
            self._step_at = now + TICK
        elif run.ledger.is_counting or run.courier.carrying:
            self._step_at = min(beat_at, now + PENDING_TICK)
        else:
            self._step_at = beat_at

    def _retry_after_limit(self) -> None:
        run = self._run
        if not run.setbacks.due(run.activity_tracker.activity(run.now) == "working", time.time()):
            return
        if run.activity_tracker.look.limit:  # Only a restart gets past that dialog without answering it.
            run.owes_carry_on = self._memory.interrupted = True
            self._ask_for_restart()
        else:
            run.ask_to_carry_on(wording.CARRY_ON_AFTER_LIMIT)

    def _ask_for_restart(self) -> None:
        self._link.send("supervisor", m.Order("restart", self._name, only_run=self._id))

    def _follow_team(self) -> None:
        if (team := self._team.current()) is not self._run.team:
            self._run.follow(team)
            same_limits = self._replies.boundaries(team).for_sandbox() == self._engine.setup.limits
            self._reporter.sandboxed = bool(self._launch and self._launch.sandboxed and same_limits)

    def _observe(self, pid: int) -> None:
        run, witness = self._run, self._witness
        at_rest = self._loop.now - self._lively_at > LIVELY_FOR and run.activity_tracker.look.state == "idle"
        if at_rest and not run.courier.has_mail:  # Nothing has been drawn since the last look.
            self._read_transcript()
            run.on_screen(run.activity_tracker.look)
            return
        if self._engine.has_transcript and self._loop.now >= self._discover_at:
            self._discover_at = self._loop.now + DISCOVER
            before = witness.files
            self._take_records(witness.discover(pid))
            if witness.files and (not before or before.conversation != witness.files.conversation):
                run.keep_conversation(witness.files.conversation)
        self._read_transcript()
        if run.waker.stage != "rest" or run.courier.has_mail:
            self._console.drain()  # A key is pressed only on the very latest screen.
        try:
            look = self._engine.look(self._console.terminal)
        except Exception:  # An unrecognised screen is not idle, and no reason to end the run.
            log.exception("The screen could not be read")
            look = ScreenState()
        run.on_screen(look)

    def _read_transcript(self) -> None:
        records = self._witness.poll()
        self._run.ledger.witness_readable = self._witness.problem is None
        if records:
            self._lively_at = self._loop.now
            self._take_records(records)

    def _take_records(self, records: list[Record]) -> None:
        self._run.witness(self._proxy.reconcile(records) if self._proxy else records)
