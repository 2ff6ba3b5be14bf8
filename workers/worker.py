"""The worker process. It wires one run's parts together, and loops over its terminal, its bridge and the bus."""

import logging
import signal
import time

from msgspec.structs import replace

from ..config.errors import UserError
from ..config.names import title
from ..config.paths import Paths
from ..config.team import TeamFile
from ..supervisor.bus import messages as m
from ..supervisor.bus.link import Incoming, Link
from ..supervisor.bus.requests import PendingRequests
from ..supervisor.process.clock import RunClock
from ..supervisor.process.ending import Ending
from ..supervisor.process.loop import Loop
from ..supervisor.process.tree import ProcessTracker
from .bridges.choice import make_bridge
from .bridges.interface import BridgeContext
from .dialogs.answers import AnswerTaker
from .engines.facts import Record
from .guards.freezer import Freezer
from .guards.pause import PauseGuard
from .launch.setup import make_engine
from .mail import events, wording
from .mail.delivery import Stage
from .mail.runner import DeliveryRunner
from .mail.tools import TeamTools
from .sight.heartbeat import HeartbeatSender
from .state import heartbeat_builder
from .state.engine_process import EngineProcess
from .state.life_cycle import Phase
from .state.run import RunState
from .state.saved import Assignment, SavedStateFile
from .state.stints import StintKeeper
from .state.witness_reader import WitnessReader
from .terminal import colours
from .terminal.presence import AWAY_AFTER
from .terminal.pty import EnginePty
from .terminal.saved_screen import SavedScreen
from .terminal.viewers import Viewers

TICK = 0.05  # between steps while anything is happening
PENDING_TICK = 0.25  # between steps while only a rule's time is running
CATCH_UP_TICK = 0.005  # between steps while a transcript has more to be read
AFTER_REPORT = 0.005  # The step after a hook waits this long, so that the shim gets the processor back first.
LIVELY_FOR = 4.0  # after the last output, hook or record
FILE_CHECK = 1.0  # between looks for sockets that have been deleted
ECHO, REDRAW = 0.5, 1.0  # Output this soon after a key or a resize is not the engine's own work.

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, assignment: Assignment, saved_file: SavedStateFile, lock: int) -> None:
        name, saved, paths = assignment.name, assignment.saved, Paths(assignment.state_dir)
        self._name, self._paths, self._saved_file = name, paths, saved_file
        self._team = TeamFile(paths.team)
        self._loop = loop = Loop()
        loop.catch(signal.SIGTERM, signal.SIGCHLD)
        self._link = Link.connect(paths.socket("bus"), name)
        loop.watch(self._link.socket, lambda: self._link.serve(self._on_message))
        self._requests = PendingRequests(self._link)
        self._heartbeats = HeartbeatSender(self._link, lock)
        self._pty = EnginePty(loop, self._on_output)
        self._take_colours()
        self._saved_screen = SavedScreen(self._pty.terminal, paths.agent(name, "screen.txt"))
        self._viewers = Viewers(loop, name, self._pty.terminal, self._on_input, self._on_resize, self._on_viewer)
        self._processes = ProcessTracker()

        team, clock = self._team.current(), RunClock(loop)
        engine = make_engine(
            team, name, assignment.run, saved.conversation, saved.folder, saved.fresh, saved.just_adopted
        )
        mail = DeliveryRunner(assignment.run, engine, self._requests, clock, saved.delivered)
        freezer = Freezer(self._processes, assignment.run, paths.shim)
        pause = PauseGuard(freezer, clock, self._note, saved.paused, bool(saved.paused_for_cap))
        self._run = run = RunState(assignment, team, engine, clock, mail, pause, self._note)
        self._stints = StintKeeper(paths, team, name)
        self._engine_process = EngineProcess(run, loop, self._pty, self._processes)
        self._answers = AnswerTaker(name, self._link, run.dialogs, self._note)
        self._witnesses = WitnessReader(run, self._pty, self._on_records)
        tools = TeamTools(mail, self._requests, run.turns.on_tool_used)
        self._bridge = make_bridge(BridgeContext(loop, run, tools, self._on_report, self._witnesses.read_transcript))

        self._step_at = self._lively_at = self._echo_until = self._files_checked_at = 0.0
        self._faults_noted = 0
        self._counted_offsets = saved.offsets
        # An idle agent's heartbeat is only repeated, until something happens. A large team would otherwise cost much.
        self._idle_beat: m.Heartbeat | None = None

    # The loop

    def serve(self) -> None:
        """Returns when the run has ended."""
        try:
            self._listen()
            while self._run.life.phase is not Phase.ENDED:
                self._loop.turn(self._step_at - self._loop.now)
                self._advance_life_cycle()
                if self._run.life.phase is not Phase.ENDED and self._loop.now >= self._step_at:
                    self._step()
        finally:  # After a failure too, or the next run would read the same records and fail in the same way.
            self._save()
        self._close()

    def _listen(self) -> None:
        self._viewers.listen(self._paths.socket("terminal", self._name))
        self._bridge.open()

    def _advance_life_cycle(self) -> None:
        run, phase = self._run, self._run.life.phase
        if self._loop.caught(signal.SIGTERM):
            self._save()
            run.dialogs.release_all(run.now)
            self._engine_process.stop()
        elif phase is Phase.WAITING and self._bridge.ready and not run.pause.why:
            self._engine_process.prepare(self._bridge.launch_step())
            self._step_at = self._loop.now + TICK  # Most launches are ready sooner, and a step would only delay them.
        elif phase is Phase.PREPARING and not run.pause.why:
            if pid := self._engine_process.start_if_prepared():
                self._bridge.on_started(pid)
                self._schedule_step()
        elif phase is Phase.RUNNING and self._loop.caught(signal.SIGCHLD):
            self._engine_process.check_for_exit()

    def _step(self) -> None:
        run, now = self._run, self._loop.now
        self._follow_team()
        self._follow_viewers()
        run.spend.read_others(run.team, now, may_spend=self._is_lively or run.mail.delivery.has_mail)
        self._requests.resend_due()
        run.mail.step()
        if trouble := self._bridge.step():
            self._ask_for_restart(trouble)
        if self._pty.pid and not run.pause.frozen:
            self._witnesses.observe(self._pty.pid, quiet=not self._is_lively)
            self._retry_after_limit()
            if not (run.pause.why or run.mail.delivery.is_at_rest):
                self._type_for_mail()
        if self._idle_beat and not self._is_lively and self._idle_beat.faults == run.engine.faults:
            self._heartbeats.repeat_if_due(self._idle_beat, now, m.beat_interval(len(run.team.agents)))
        else:
            run.apply_guards()
            self._save()
            self._report(now)
            if self._idle_beat:  # Making the heartbeat may have marked the version as good.
                self._save()
        self._saved_screen.save_if_due(now)
        self._viewers.tick(run.pause.frozen)
        if now - self._files_checked_at >= FILE_CHECK:
            self._files_checked_at = now
            if (trouble := self._viewers.renew_socket()) != run.why_no_attach:
                run.why_no_attach, self._idle_beat = trouble, None
            self._bridge.renew_files()
        self._step_at = self._next_step_at(now)

    def _next_step_at(self, now: float) -> float:
        run = self._run
        if run.mail.delivery.stage is Stage.TYPED:
            return now + min(run.engine.traits.enter_delay, TICK)
        if run.transcript.behind and not run.pause.frozen:
            return now + (TICK if run.transcript.busy else CATCH_UP_TICK)
        freezing = bool(run.pause.why) and not run.pause.frozen
        starting = run.life.phase is not Phase.RUNNING and not run.pause.why
        if self._is_lively or self._requests or freezing or starting:
            return now + TICK
        if run.is_counting:
            return min(self._heartbeats.due_at, now + PENDING_TICK)
        return self._heartbeats.due_at

    def _schedule_step(self, within: float = 0) -> None:
        self._lively_at = self._loop.now
        self._step_at = min(self._step_at, self._loop.now + within)

    @property
    def _is_lively(self) -> bool:
        return self._loop.now - self._lively_at < LIVELY_FOR

    def _save(self) -> None:
        """The offsets never run ahead of the stored ledger, so the next worker reads again whatever that lacks."""
        saved = self._run.to_save()
        if has_gone := self._saved_file.has_gone():  # The state folder has been deleted.
            self._run.spend.mark_unsaved()
        if self._run.spend.save(saved.conversation):
            self._counted_offsets = saved.offsets
        self._saved_file.save(replace(saved, offsets=self._counted_offsets), has_gone)
        self._stints.follow(saved, self._run.transcript.files, has_gone)
        self._run.turns.history.save(self._run.turns.open_work, has_gone)

    def _close(self) -> None:
        run = self._run
        self._witnesses.read_transcript()
        run.refusals.close()
        run.dialogs.release_all(run.now)
        self._bridge.close()
        run.turns.close()
        self._save()
        self._stints.close()
        self._saved_screen.save()
        self._viewers.draw()
        if outcome := run.life.outcome:
            self._heartbeats.send_last(self._heartbeat(), "stopped" if outcome.kind == "clean" else "down")
        self._processes.enrol(run.id, None)  # A launch that failed may have left helpers behind.
        Ending(self._processes, run.id, "this run").wait()
        self._link.socket.context.destroy(linger=20)

    # What comes in

    def _on_output(self, output: bytes) -> None:
        self._viewers.show(output)
        self._schedule_step(0 if self._run.mail.delivery.stage is Stage.TYPED else TICK)
        self._saved_screen.on_output()
        self._run.on_output(is_echo=self._loop.now < self._echo_until)

    def _on_input(self, keys: bytes, typed: bool) -> None:
        if self._run.pause.frozen or not self._pty.pid:  # Keys must not be acted on, unseen, at some later time.
            return
        if typed and not self._run.dialogs.admit_keys(self._run.now):
            self._schedule_step(TICK)
            return
        if b"\r" in keys or self._run.submit_key in keys:
            self._bridge.on_enter()
        self._pty.write(keys)
        self._schedule_step(TICK)
        self._echo_until = max(self._echo_until, self._loop.now + ECHO)
        if typed:
            self._run.on_owner_keys(keys)

    def _on_resize(self, columns: int, rows: int) -> None:
        self._echo_until = self._loop.now + REDRAW
        self._pty.resize(columns, rows)
        self._schedule_step(TICK)

    def _on_viewer(self) -> None:
        self._take_colours()
        self._step_at = 0

    def _take_colours(self) -> None:
        self._pty.terminal.set_colours(colours.load(self._paths.colours))

    def _on_report(self) -> None:
        self._schedule_step(AFTER_REPORT)
        self._follow_team()

    def _on_records(self, records: list[Record]) -> None:
        self._lively_at = self._loop.now
        self._run.on_records(self._bridge.reconcile(records))

    def _on_message(self, incoming: Incoming) -> m.Message | None:
        run = self._run
        if isinstance(incoming.message, m.Inspect):
            causes = heartbeat_builder.current_causes(run, self._bridge)
            return heartbeat_builder.inspection(run, self._pty.terminal, causes, incoming.message)
        self._step_at, self._idle_beat = 0, None
        if incoming.ref < 0:
            self._requests.on_reply(incoming)
            return None
        match incoming.message:
            case m.Waiting() as waiting:
                run.mail.on_offer(waiting, incoming.sent)
            case m.Ping():
                self._heartbeats.repeat()
            case m.TeamSpend(others):
                run.spend.on_team_spend(others, run.team)
            case m.Pause(why):
                run.pause.begin(why)
            case m.Resume():
                self._follow_team()
                run.resume_for_owner()
                self._schedule_step()
            case m.Retire() if run.is_at_rest:
                self._ask_for_restart()
            case m.Wake():
                if run.dialogs.has_request:
                    raise UserError(f"{title(self._name)} is asking you something, which Enter would answer.")
                if not run.wants_mail:
                    raise UserError(f"{title(self._name)} has no mail that can be delivered now.")
                run.mail.handle(events.OwnerInsists())
            case m.Seen(turn):
                run.turns.history.on_seen(turn)
            case m.Answer() as answer:
                self._schedule_step()
                self._answers.take(incoming, answer, run.now)
                return None
            case m.Drill(seconds):
                self._bridge.drill(seconds)
        return m.Done()

    def _follow_team(self) -> None:
        if (team := self._team.current()) is not self._run.team:
            self._run.on_team(team)
            self._idle_beat = None

    def _follow_viewers(self) -> None:
        viewers, run = self._viewers, self._run
        if (viewers.attached, viewers.attended) != (run.attached, run.attended):
            if run.attended and not viewers.attended and viewers.has_lapsed:
                run.turns.history.on_walked_away(last_sign_at=time.time() - AWAY_AFTER)
            run.on_viewers(viewers.attached, viewers.attended)
            self._idle_beat = None

    # What goes out

    def _type_for_mail(self) -> None:
        run = self._run
        for action in run.mail.handle(events.Tick(run.may_take_mail, run.activity, self._bridge.engine_has_started)):
            if isinstance(action, events.TypeLine):
                self._pty.write(run.activity.screen.insert_key)
                self._pty.type_line(action.line)
            else:
                self._bridge.on_enter()
                self._pty.write(run.submit_key)
                run.on_wake_line_entered()
            self._echo_until = self._loop.now + ECHO
            self._schedule_step()

    def _retry_after_limit(self) -> None:
        run = self._run
        if not run.api_errors.retry_is_due(run.activity.current(run.now) == "working", time.time()):
            return
        if run.activity.screen.limit:  # Only a restart gets past that dialog without answering it.
            run.conversation.carry_on_after_restart()
            self._ask_for_restart()
        else:
            run.conversation.ask_to_carry_on(wording.CARRY_ON_AFTER_LIMIT)

    def _ask_for_restart(self, trouble: str | None = None) -> None:
        self._link.send("supervisor", m.Order("restart", self._name, only_run=self._run.id, trouble=trouble))

    def _heartbeat(self) -> m.Heartbeat:
        return heartbeat_builder.heartbeat(
            self._run, self._pty.pid, heartbeat_builder.current_causes(self._run, self._bridge)
        )

    def _report(self, now: float) -> None:
        run, beat = self._run, self._heartbeat()
        for fault in beat.faults[self._faults_noted :]:
            self._note("fault", fault)
        self._faults_noted = len(beat.faults)
        past_threshold = run.evidence.threshold_fraction(run.now) >= 1
        interval = m.beat_interval(len(run.team.agents))
        self._heartbeats.send_if_needed(beat, past_threshold, run.agent.watch, now, interval, retry=self._is_lively)
        self._idle_beat = beat if not self._is_lively and heartbeat_builder.is_settled(run, beat) else None

    def _note(self, kind: str, text: str) -> None:
        log.info("%s", text)
        self._link.send("watchdog", m.Note(self._name, kind, text))
