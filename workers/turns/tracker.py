"""Follows the work that an agent is given, from the prompt or the mail to the model's last words. It does no I/O.

An end-of-turn hook is only a likely end, since another hook can make the engine go on. A turn is over once the agent
has come to rest after that, or is given other work. So each answer belongs to the work that it followed, also where an
engine runs several together as one turn. Work that a restart or a limit cuts short stays open until it is carried on.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...config.names import OWNER
from ...supervisor.bus import messages as m
from ..engines.facts import Event, Hook, Prompted, Record, Responded, TurnEnded
from ..mail.delivery import WAKE_LINE
from . import jobs
from .history import TurnHistory
from .records import Acts, Outcome, Reply, Work

MESSAGE_WAIT = 10.0  # On a busy machine, a transcript may get the last message this long after the hook.
QUIET = 1.0  # A turn with no answer is over once the agent has been idle for this long.
START_WAIT = 30.0  # An idle agent that has not taken up its work after this long is not going to.
_CUT_SHORT: dict[Event, Outcome] = {Event.TURN_FAILED: "failed", Event.INTERRUPTED: "interrupted"}


@dataclass
class _Turn:
    work: Work
    began_at: float = field(default_factory=time.time)
    is_empty: bool = False  # The wake line began it, and no mail has come with that.
    awaits_start: bool = False  # The engine has yet to take the work up, or to take it up again.
    responded: bool = False
    outcome: Outcome | None = None  # how it seems to have ended
    hooked_at: float | None = None  # when its end-of-turn hook came, since the epoch
    message: str | None = None
    has_background: bool = False
    is_capped: bool = False  # Its last tool was refused at a cap, so whatever it says next, the work is not finished.


class TurnTracker:
    def __init__(self, history: TurnHistory, has_transcript: bool, reports: bool) -> None:
        """`reports` means that the agent's bridge tells of its work."""
        self.history, self._has_transcript, self._reports = history, has_transcript, reports
        self._turn = history.left_open and _Turn(history.left_open, awaits_start=True)
        self._unworded: list[_Turn] = []  # These are over, and their last message has yet to be read.
        self._in_background: Work | None = None  # Subagents go on with it, and their report will begin a turn.
        self._ended_at = 0.0
        self._idle_since: float | None = None
        self._owner_entered = self._owner_typed = self._woken = False
        self._queued_job: str | None = None

    @property
    def job(self) -> str | None:
        return self._turn.work.job if self._turn else None

    @property
    def open_work(self) -> Work | None:
        turn = self._turn or next(iter(self._unworded), None)
        return turn.work if turn else None

    # Work begins

    def on_started(self, carries_on: bool) -> None:
        if self._turn and not carries_on:
            self._end("interrupted")

    def on_owner_keys(self, keys: bytes, at_dialog: bool) -> None:
        self._owner_typed = not keys.endswith(b"\r")
        if b"\r" in keys and not at_dialog:
            self._woken, self._owner_entered = False, True

    def on_wake_line(self) -> None:
        self._woken, self._owner_entered = True, False

    def on_mail(self, letters: Sequence[m.Letter], by_line: bool) -> None:
        """The engine has been handed these, or with `by_line` has been sent a line that names their file."""
        before = self._turn
        if before and (before.hooked_at or (by_line and before.responded and not before.awaits_start)):
            self._end(before.outcome or self._guess_outcome())
        new = jobs.work_of(letters)
        if (not self._turn or self._turn.is_empty) and any(letter.kind == "carry_on" for letter in letters):
            last = self.history.last
            self._turn = _Turn(last.work) if last and last.outcome != "done" else None
        turn = self._turn = self._turn or _Turn(Work())
        turn.work, turn.is_empty, turn.awaits_start = jobs.joined(turn.work, new), False, by_line
        turn.outcome = turn.message = self._idle_since = None
        turn.is_capped = False
        self.history.on_handed_again(turn.work.mail)
        self._on_work(new.for_owner)
        if by_line and not (self._reports or self._has_transcript):
            self._end("unknown")

    def _on_prompt(self, hook: Hook) -> None:
        turn, is_wake_line = self._turn, self._woken or WAKE_LINE in hook.prompt
        if turn and turn.hooked_at and not (is_wake_line or self._owner_entered):
            self._go_on(turn)
        elif is_wake_line:
            self._begin(None)
        elif hook.by_engine:
            self._begin(self._engines_own_work())
        else:
            self._begin(Work(job=jobs.line(hook.typed or hook.prompt), for_owner=True))

    def _begin_unannounced(self) -> None:
        """There has been no prompt hook for this turn, or not yet."""
        if self._owner_entered:
            self._begin(Work(job=self._queued_job, for_owner=True))
        else:
            self._begin(None if self._woken else self._engines_own_work())

    def _engines_own_work(self) -> Work:
        before = self._in_background or Work()
        return Work(job=before.job, for_owner=before.for_owner)

    def _begin(self, work: Work | None) -> None:
        """None stands for the wake line."""
        before = self._turn
        if before and before.awaits_start:
            self._turn = _Turn(jobs.joined(before.work, work or Work()))
        else:
            if before and before.responded:
                self._end(before.outcome or self._guess_outcome())
            self._turn = _Turn(work or Work(), is_empty=work is None)
        if work:
            self._on_work(work.for_owner)
        self._idle_since = self._queued_job = None
        self._owner_entered = self._woken = False

    def _on_work(self, for_owner: bool) -> None:
        self.history.on_work(for_owner)
        if for_owner:
            self._in_background = None

    # Work goes on

    def on_hook(self, hook: Hook) -> None:
        """Not a subagent's."""
        if hook.event is Event.PROMPT:
            self._on_prompt(hook)
        elif hook.event is Event.BEFORE_TOOL:
            self._go_on(turn := self._current())
            turn.work = jobs.after_tool(turn.work, hook.call)
        elif hook.event is Event.TURN_END:
            turn = self._current()
            recorded = turn.message if turn.outcome == "done" and not turn.hooked_at else None
            self._go_on(turn)
            turn.outcome, turn.hooked_at, turn.has_background = "done", time.time(), hook.background
            turn.message = recorded if hook.message is None else hook.message
        elif hook.event in _CUT_SHORT and self._turn:
            self._cut_short(self._turn, _CUT_SHORT[hook.event])
        elif hook.prompt and self._owner_entered and self._turn and not jobs.is_inviews(hook.prompt):
            # The owner has typed it during a turn. The engine either adds it to that turn, or begins the next with it.
            self._turn.work, self._turn.is_empty = jobs.joined(self._turn.work, Work(for_owner=True)), False
            self._queued_job = jobs.line(hook.typed or hook.prompt)
        if hook.event is not Event.OTHER:
            self._owner_typed = False

    def on_record(self, record: Record) -> None:
        is_late = self._unworded and record.at <= (self._unworded[0].hooked_at or 0)
        if is_late and isinstance(record, TurnEnded) and record.outcome == "done":
            self._add_to_history(self._unworded.pop(0), record.message)
            return
        turn = self._turn
        if record.at < (turn.began_at if turn else self._ended_at):
            return
        is_after_hook = bool(turn and turn.hooked_at and record.at > turn.hooked_at)
        match record:
            case Prompted() if not turn or (is_after_hook and self._owner_entered):
                self._begin_unannounced()
                self._current().began_at = record.at
            case Responded() if not turn and self._owner_entered:  # Some transcripts show only a prompt with a hook.
                self._go_on(begun := self._current())
                begun.began_at = record.at
            case Responded() if turn and not turn.hooked_at:  # Some engines record one only after that hook.
                self._go_on(turn)
            case TurnEnded(outcome="done") if turn and turn.responded and turn.outcome in (None, "done"):
                turn.outcome = "done"
                turn.message = record.message if turn.message is None else turn.message
            case TurnEnded(outcome=outcome) if turn and outcome != "done":
                self._cut_short(turn, outcome)

    def on_tool_decided(self, at_cap: bool) -> None:
        """A subagent's too. `at_cap` means that it was refused for that reason."""
        if self._turn and not self._turn.hooked_at:
            self._turn.is_capped = at_cap

    def on_tool_used(self, request: m.Message, reply: m.Message | None) -> None:
        """The router has answered one of the agent's mail and task tools."""
        if not (turn := self._turn):
            return
        match request, reply:
            case m.TaskOrder(action="done", id=int(number)), m.Done():
                turn.work = jobs.after_acts(turn.work, Acts(tasks=(number,)))
            case m.TaskOrder(action="assign", id=int(number)), m.Done():
                turn.work = jobs.after_acts(turn.work, Acts(assigned=(number,)))
            case m.Send(reply_to=answered), m.Accepted(id=number, to=to) if to == OWNER:
                turn.work = jobs.after_acts(turn.work, Acts(replies=(Reply(number, answered),)))

    def _current(self) -> _Turn:
        if not self._turn:
            self._begin_unannounced()
        assert self._turn
        return self._turn

    def _go_on(self, turn: _Turn) -> None:
        turn.responded, turn.awaits_start = True, False
        turn.outcome = turn.hooked_at = turn.message = self._idle_since = None

    def _cut_short(self, turn: _Turn, outcome: Outcome) -> None:
        if not turn.hooked_at:  # Otherwise the model has given its answer, and only what followed was cut short.
            turn.outcome = outcome

    # Work ends

    def step(self, activity: m.Activity, now: float, mail_is_due: bool) -> None:
        """`mail_is_due` means that mail waits for the agent, or that it is about to be told to carry on."""
        while self._unworded and not self._awaits_message(self._unworded[0]):
            self._add_to_history(self._unworded.pop(0), None)
        if not (turn := self._turn):
            return
        if activity != "idle" or (turn.awaits_start and mail_is_due):
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = now
        idle_for = -1 if self._idle_since is None else now - self._idle_since
        if turn.hooked_at:
            if activity != "working" and not self._awaits_message(turn):
                self._end("done")
        elif activity == "limited" and turn.outcome != "done":
            turn.awaits_start, turn.outcome = True, None
        elif idle_for >= (START_WAIT if turn.awaits_start and not turn.outcome else QUIET):
            self._end(turn.outcome or self._guess_outcome())

    def close(self) -> None:
        """The run is over. An engine may exit as soon as it has answered."""
        if self._turn and self._turn.hooked_at:
            self._end("done")
        while self._unworded:
            self._add_to_history(self._unworded.pop(0), None)

    def _guess_outcome(self) -> Outcome:
        """For a turn that has ended with no word. A transcript would have shown an answer."""
        is_cut = self._has_transcript or self._owner_typed or not self._turn or self._turn.awaits_start
        return "interrupted" if is_cut else "done"

    def _awaits_message(self, turn: _Turn) -> bool:
        is_recent = turn.hooked_at is not None and 0 <= time.time() - turn.hooked_at < MESSAGE_WAIT
        return is_recent and turn.message is None and self._has_transcript

    def _end(self, outcome: Outcome) -> None:
        turn, self._turn, self._ended_at = self._turn, None, time.time()
        if not turn or turn.is_empty:
            return
        turn.outcome = outcome
        if turn.has_background:
            self._in_background = turn.work
        elif self._in_background and self._in_background.job == turn.work.job:
            self._in_background = None
        if self._awaits_message(turn):
            self._unworded.append(turn)
        else:
            self._add_to_history(turn, turn.message)

    def _add_to_history(self, turn: _Turn, message: str | None) -> None:
        outcome = "capped" if turn.is_capped else turn.outcome or "done"
        self.history.add(turn.work, outcome, message or "", turn.hooked_at or time.time())
        if self._turn and not self._turn.is_empty:
            self.history.on_work(self._turn.work.for_owner)
