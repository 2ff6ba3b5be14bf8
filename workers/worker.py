"""The worker process: one loop over the engine's terminal, its hooks, its transcript and the bus."""

import logging
import math
import os
import signal
import time
from collections.abc import Sequence

import msgspec
import pexpect

from ..config.places import Places, replace_file
from ..config.team import TeamFile
from ..config.words import Refusal, one_line, title
from ..hookshim.shim import TOOL_LABEL
from ..supervisor.bus import messages as m
from ..supervisor.bus.link import Incoming, Link
from ..supervisor.bus.loop import Loop
from . import launching, letters
from .causes import Detective
from .console import Console
from .courier import Courier
from .engines.facts import Launch, Look
from .errands import Errands
from .freezer import Freezer
from .hook_server import HookServer, Request
from .lineage import Lineage
from .memory import Assignment, MemoryFile, Outcome
from .replies import Replies
from .run import Run
from .team_tools import TeamTools
from .tree import Census
from .viewers import Viewers
from .witness import Witness

TICK = 0.05  # while anything is happening
LIVELY_FOR = 4.0  # after the last output or hook
DISCOVER = 0.3
SAVE_SCREEN = 5.0
ECHO, REDRAW = 0.5, 1.0  # Output this soon after a key or a resize is not the engine's own work.
STOP_PATIENCE = 3.0
RESPONSES_PAST_CAP = 2  # One is the model saying that it stops.
AT_CAP, IN_A_LOOP = "it reached a cap", "it kept repeating a call"
_MAX_SCREEN = 1 << 20

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, assignment: Assignment, lock: int) -> None:
        self._name, self._id, self._lock = assignment.name, assignment.run, lock
        self._places = places = Places(assignment.state_dir)
        self._team = TeamFile(places.team)
        self._memory, self._memory_file = assignment.memory, MemoryFile(places, self._name)
        self._loop = Loop()
        self._loop.catch(signal.SIGTERM, signal.SIGCHLD)
        self._console = Console(self._loop, self._on_output)
        self._census = Census()
        self._freezer = Freezer(self._census, self._id, places.shim)
        self._link = Link.connect(places.socket("bus"), self._name)
        self._loop.watch(self._link.socket, lambda: self._link.serve(self._obey))
        self._errands = Errands(self._link)

        team = self._team.current()
        self._engine = launching.make_engine(team, self._name, self._id, self._memory.conversation)
        self._run = Run(team, self._engine, self._memory, Courier(self._name, self._id, self._memory, self._errands))
        self._witness = Witness(self._engine, self._memory.offsets, time.time())
        self._replies = Replies(self._run, self._read_transcript, self._note)
        self._tools = TeamTools(self._run, self._errands, self._replies)
        self._detective = Detective(self._engine, self._memory, places.socket("hooks", self._name))
        self._hooks: HookServer | None = None
        self._viewers: Viewers | None = None
        self._launch: Launch | None = None
        self._sandboxed = False
        self._mail_line_due = False

        self._paused_for = self._clock_mark = 0.0
        self._lively_at = self._echo_until = self._drill_until = self._discover_at = self._screen_saved_at = 0.0
        self._step_at = self._beat_at = 0.0
        self._screen_changed = False
        self._told: object = None

    # Life

    def live(self) -> None:
        """Returns when the engine has ended, or on SIGTERM."""
        self._listen()
        while not self._loop.caught(signal.SIGTERM):
            if not self._launch and not self._memory.paused and not self._start_engine():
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
        self._memory_file.save(self._memory)
        self._save_screen()
        if self._viewers:
            self._viewers.draw()
        if outcome := self._memory.outcome:
            beat = msgspec.structs.replace(self._heartbeat(), ended="stopped" if outcome.kind == "clean" else "down")
            self._link.send("watchdog", beat)
        self._census.reap(self._id)
        self._link.socket.context.destroy(linger=20)

    def _listen(self) -> None:
        places, secret = self._places, launching.new_secret()
        try:
            self._viewers = Viewers(
                self._loop,
                places.socket("terminal", self._name),
                self._name,
                self._console.terminal,
                self._on_input,
                self._on_resize,
            )
            if self._run.agent.bridge != "none":
                self._hooks = HookServer(self._loop, places.socket("hooks", self._name), secret, self._on_hook)
                launching.issue_ticket(self._engine, secret)
        except OSError as error:
            self._run.ledger.bridge_error = f"inview could not set up its own socket or files: {error}."

    def _start_engine(self) -> bool:
        memory, run = self._memory, self._run
        try:
            self._launch = launch = self._engine.launch()
            pid = self._console.spawn(launch, run.agent.cwd)
        except (OSError, pexpect.ExceptionPexpect, Refusal) as error:
            log.warning("The engine could not be started: %s", error)
            memory.outcome = Outcome(self._id, "failed", f"It could not be started: {one_line(str(error))}")
            return False
        log.info("Started %s as pid %d%s", launch.argv[0], pid, ", continuing its conversation" * launch.resumed)
        self._census.enrol(self._id, pid)
        self._replies.lineage = Lineage(pid)
        self._sandboxed = launch.sandboxed
        run.ledger.bridge_error = run.ledger.bridge_error or launch.bridge_error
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
        self._detective.learn_version()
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
        self._drill_until = math.inf  # Its last hooks must not take mail, or pass for a finished turn.
        self._census.update()
        os.killpg(pid, signal.SIGTERM)
        deadline = self._loop.now + STOP_PATIENCE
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
        self._screen_changed = True
        self._run.doing.output(self._run.now)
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
        self._run.doing.owner_keys(keys, self._run.now)
        if b"\r" in keys:
            self._run.ledger.entered(prompt=False)

    def _on_resize(self, columns: int, rows: int) -> None:
        self._echo_until = self._loop.now + REDRAW
        self._console.resize(columns, rows)
        self._stir(TICK)

    def _on_hook(self, request: Request) -> None:
        self._stir(0.005)  # The shim gets the processor back first.
        self._follow_team()
        if self._memory.paused and self._launch:  # The engine is waiting for this hook, so it starts no other.
            self._freezer.try_to_freeze(self._replies.spoke_at)
        if request.label == TOOL_LABEL:
            self._tools.call(request)
        elif self._loop.now < self._drill_until:
            request.answer()
        else:
            self._replies.answer(request)

    def _obey(self, incoming: Incoming) -> m.Message | None:
        run = self._run
        self._advance_clock()
        if isinstance(incoming.message, m.Inspect):
            return self._insight(incoming.message)
        self._step_at = 0
        if incoming.ref < 0:
            self._errands.take(incoming)
            return None
        match incoming.message:
            case m.Waiting() as waiting:
                run.courier.offer(waiting, incoming.sent)
            case m.Ping():
                self._told = None
            case m.TeamSpend(others):
                run.others = others
            case m.Pause(why):
                self._pause(why)
            case m.Resume():
                self._follow_team()
                if cap := run.cap:
                    raise Refusal(cap.text)
                self._memory.resumed_at = time.time()
                self._resume()
            case m.Wake():
                if not run.wants_mail:
                    raise Refusal(f"{title(self._name)} has no mail that can be delivered now.")
                run.waker.force()
            case m.Drill(seconds):
                if not self._hooks:
                    raise Refusal(f"{title(self._name)} has no hooks to drop.")
                log.info(
                    "Drill: dropping hooks %s", "for the rest of this run" if seconds is None else f"for {seconds:g} s"
                )
                self._drill_until = self._loop.now + (math.inf if seconds is None else seconds)
        return m.Done()

    # The step

    def _step(self) -> None:
        run, now = self._run, self._loop.now
        self._follow_team()
        self._errands.tick()
        run.courier.report()
        if self._console.pid and not self._freezer.frozen:
            self._observe(self._console.pid)
            self._enforce()
            if not self._memory.paused:
                self._deliver()
        if self._memory.paused == AT_CAP and not run.cap:
            self._resume()
        self._memory_file.save(self._memory)
        if self._screen_changed and now - self._screen_saved_at >= SAVE_SCREEN:
            self._save_screen()
        self._beat()
        if self._viewers:
            self._viewers.tick(self._freezer.frozen)
        busy = self._errands or run.waker.stage == "typed" or self._witness.behind or self._told is None
        pending = run.ledger.awaits_check_in or run.ledger.has_misses or run.courier.carrying or self._memory.paused
        if busy or now - self._lively_at < LIVELY_FOR:
            self._step_at = now + TICK
        else:
            self._step_at = min(self._beat_at, now + 0.25) if pending else self._beat_at

    def _follow_team(self) -> None:
        if (team := self._team.current()) is not self._run.team:
            self._run.follow(team)
            same_limits = self._replies.boundaries(team).for_sandbox() == self._engine.setup.limits
            self._sandboxed = bool(self._launch and self._launch.sandboxed and same_limits)

    def _observe(self, pid: int) -> None:
        run, witness = self._run, self._witness
        if self._engine.has_transcript and self._loop.now >= self._discover_at:
            self._discover_at = self._loop.now + DISCOVER
            before = witness.files
            run.witness(witness.discover(pid))
            if witness.files and (not before or before.conversation != witness.files.conversation):
                run.keep_conversation(witness.files.conversation)
        self._read_transcript()
        if run.waker.stage != "rest" or run.courier.has_mail:
            self._console.drain()  # A key is pressed only on the very latest screen.
        try:
            look = self._engine.look(self._console.terminal)
        except Exception:  # An unrecognised screen is not idle, and no reason to end the run.
            log.exception("The screen could not be read")
            look = Look()
        run.see(look)

    def _read_transcript(self) -> None:
        records = self._witness.poll()
        self._run.ledger.witness_readable = self._witness.problem is None
        if records:
            self._lively_at = self._loop.now
            self._run.witness(records)

    def _enforce(self) -> None:
        run = self._run
        if run.setbacks.due(run.doing.activity(run.now) == "working", time.time()):
            if run.doing.look.limit:
                run.owes_carry_on = self._memory.interrupted = True
                self._link.send("supervisor", m.Order("restart", self._name, only_run=self._id))
            else:
                run.ask_to_carry_on(letters.CARRY_ON_AFTER_LIMIT)
        if run.cap and (run.in_doubt or run.responses_past_cap >= RESPONSES_PAST_CAP):
            self._pause(AT_CAP)
        elif run.breaker.tripped(run.now) and run.agent.breaker and run.agent.breaker.pause:
            self._pause(IN_A_LOOP)
        if self._memory.paused:
            self._freezer.try_to_freeze(self._replies.spoke_at)
            if not self._freezer.frozen:
                self._stir(TICK)

    def _pause(self, why: str) -> None:
        if not self._memory.paused:
            self._memory.paused = why
            self._memory_file.save(self._memory)
            self._note("paused", f"Paused, because {why}.")

    def _resume(self) -> None:
        if self._memory.paused:
            self._note("resumed", "Resumed.")
        if self._memory.paused == IN_A_LOOP:
            self._run.breaker = type(self._run.breaker)()
        self._memory.paused = None
        self._freezer.thaw()
        self._stir()

    def _deliver(self) -> None:
        run, waker = self._run, self._run.waker
        by_file = run.agent.bridge in ("none", "proxy")
        if by_file and run.wants_mail and not run.courier.carrying and not run.doing.obstacle(run.now):
            run.courier.claim(self._file_mail)
        action = waker.step(self._mail_line_due if by_file else run.wants_mail, run.now)
        if not action:
            return
        self._echo_until = self._loop.now + ECHO
        self._stir(self._engine.enter_delay)
        if action == "line":
            self._console.type_line(waker.line)
            return
        self._console.write(b"\r")
        self._mail_line_due = False
        run.ledger.entered(prompt=not self._engine.reads_screen)
        if run.agent.bridge == "none":  # Nothing will ever say more than that it was typed.
            waker.answered()
            run.doing.output(run.now)
            run.courier.responded()

    def _file_mail(self, mail: Sequence[m.Letter]) -> bool:
        try:
            path = mail and letters.to_file(mail, self._engine.mail_folder(), self._engine.line_limit)
        except OSError as error:
            log.warning("The mail could not be put in a file, so it waits: %s", error)
            return False
        if isinstance(path, os.PathLike):
            self._run.waker.line, self._mail_line_due = letters.typed_line(path), True
        return self._mail_line_due

    # Output

    def _causes(self) -> tuple[m.Cause, ...]:
        """The search starts before the verdict, so that the card can name the cause when it opens."""
        run = self._run
        if run.agent.bridge == "none":
            return ()
        if run.ledger.doubt(run.now) >= (0.2 if run.ledger.has_misses else 0.8):
            return self._detective.causes(run.now, self._hooks.bad_secrets if self._hooks else 0)
        if run.hooks_at:
            self._detective.hooks_work(proven=run.ledger.witness_proven or not self._engine.has_transcript)
        return ()

    def _heartbeat(self) -> m.Heartbeat:
        run = self._run
        paused = self._memory.paused if self._freezer.frozen or not self._launch else None
        return m.Heartbeat(
            run=self._id,
            pid=self._console.pid,
            evidence=run.ledger.evidence(run.now),
            activity="paused" if paused else run.activity,
            detail=paused or run.detail,
            mail_wait=None if paused else run.waker.why_waiting,
            causes=self._causes(),
            concerns=run.concerns(),
            usage=self._memory.tally.usage,
            others=run.others,
            sandboxed=self._sandboxed,
            resumed_at=self._memory.resumed_at,
        )

    def _beat(self) -> None:
        beat, run = self._heartbeat(), self._run
        evidence = beat.evidence
        # Ages change all the time. They are news only when they cross a threshold.
        crossed = run.ledger.doubt(run.now) >= 1, (evidence.missed_again or 0) >= run.agent.watch.confirm
        news = msgspec.structs.replace(beat, evidence=m.Evidence(hooks=evidence.hooks)), crossed
        is_due = self._loop.now >= self._beat_at
        if is_due:
            self._beat_at = self._loop.now + m.beat_interval(len(run.team.agents))
            os.utime(self._lock)
        if is_due or news != self._told:
            sent = self._link.send("watchdog", beat)
            self._told = news if sent or self._loop.now - self._lively_at > LIVELY_FOR else None

    def _insight(self, asked: m.Inspect) -> m.Insight:
        run, terminal = self._run, self._console.terminal
        return m.Insight(
            evidence=run.ledger.evidence(run.now),
            witness=self._witness.describe(run.ledger.witness_proven),
            screen=terminal.contents()[-_MAX_SCREEN:] if asked.scrollback else "\n".join(terminal.rows()),
            conversation=self._memory.conversation,
            causes=self._causes(),
            output_at=tuple(run.output_at),
            hooks_at=tuple(run.hooks_at),
            coloured=terminal.coloured() if asked.coloured else "",
            witness_proven=run.ledger.witness_proven,
        )

    def _note(self, kind: str, text: str) -> None:
        log.info("%s", text)
        self._link.send("watchdog", m.Note(self._name, kind, text))

    def _save_screen(self) -> None:
        """For `logs`, once this worker is gone."""
        if not self._screen_changed:
            return
        self._screen_changed, self._screen_saved_at = False, self._loop.now
        try:
            text = self._console.terminal.contents()[-_MAX_SCREEN:]
            replace_file(self._places.agent(self._name, "screen.txt"), text.encode())
        except OSError as error:
            log.warning("The screen could not be saved: %s", error)
