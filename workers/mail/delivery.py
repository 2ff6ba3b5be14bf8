"""Mail delivery, as one state machine: events in, actions out. It does no I/O, which is left to `runner.py`.

The router decides whether mail is held (`supervisor/router/hold_rules.py`), and offers the rest. From then on,
each letter is in one of these places:

    offered      ClaimMail, HandOver, Taken       -> handed over   if the bridge has replies
    offered      ClaimMail, WriteFile, Filed      -> filed         if it has none
    handed over  ModelResponded                   -> responded
    responded    Received, which may come first   -> answered      at once, if the engine has no transcript
    responded    JudgeReceipts, Unconfirmed       -> offered       a late `Received` still makes it answered
    handed over  TurnDropped                      -> offered       after a wait
    filed        RequestAnswered, with its line   -> answered      with no bridge at all, PressEnter is enough
    filed        RequestsEnded                    -> filed         and its line is typed again after a wait
    answered     ReportDelivered, Reported        -> gone

Urgent mail is also handed over after a tool. The model may have asked for several tools at once, so the next call need
not be a response to it. Such mail counts as responded to only after `Received`, or when the turn ends. Its receipt
is only in the transcript, so it is not judged until that has caught up.

Going back to "offered" needs no message, since the router keeps offering whatever has not been reported.

An idle engine asks for no reply, so it is woken with one typed line. The line is in one of these stages:

    resting      mail waits, and typing is safe                 -> typed     TypeLine
    resting      the same, but the line is in the box already   -> entered   PressEnter
    typed        the line shows, and typing is still safe       -> entered   PressEnter
    entered      the line is still in the box after a second    -> entered   PressEnter, three times in all
    either       the engine is heard to start a turn            -> resting
    either       nothing comes of it within ECHO_TIMEOUT        -> resting   and the next try waits

Each try may cost a turn, so they stop after two lines with no answer, or two handovers with no evidence.
"""

from collections.abc import Iterable
from enum import Enum, auto

from ...config.bridges import BridgeTraits
from ...config.names import fold
from ...supervisor.bus.messages import Letter
from . import events as e

WAKE_LINE = "Act on the attached inview mail. If none is attached, do nothing."
ECHO_TIMEOUT = 5.0
ENTER_AGAIN = 1.0  # Some engines swallow an Enter that comes early.
MOST_ENTERS = 3
FIRST_RETRY = 10.0  # after a line that went unanswered
MOST_TRIES = 2
RECEIPT_TIMEOUT = 3.0
TRANSCRIPT_TIMEOUT = 30.0  # A busy engine may write its transcript seconds after its hooks.
RETRY_AFTER_DROP = 2.0
REPORT_AGAIN = 1.0
_RECORD_ROUNDING = 0.001  # Transcripts give their times in milliseconds.


class Stage(Enum):
    RESTING = auto()
    TYPED = auto()
    ENTERED = auto()


class Delivery:
    def __init__(
        self,
        bridge: BridgeTraits,
        reads_screen: bool,
        enter_delay: float,
        answered: Iterable[int] = (),
        needs_receipts: bool = False,
    ) -> None:
        """`answered` is the mail that the last run had yet to report."""
        self._bridge, self._reads_screen, self._enter_delay = bridge, reads_screen, enter_delay
        self._needs_receipts = needs_receipts
        # Where the letters are
        self._offered: set[int] = set()
        self._urgent: set[int] = set()
        self._handed_over: list[int] = []
        self._mid_turn: set[int] = set()  # those of `_handed_over` that came after a tool
        self._unrecorded: set[int] = set()  # These came after a tool, in a turn whose end the transcript lacks.
        self._responded: dict[int, float] = {}  # when the model responded
        self._received: set[int] = set()
        self._unconfirmed: set[int] = set()
        self._filed: tuple[Letter, ...] = ()
        self._answered = list(answered)
        self._handed_at = 0.0
        self._last_from: dict[str, int] = {}
        self._drops = self._unconfirmed_tries = 0
        # What the router is being asked
        self._claiming = self._claiming_urgent = self._reporting = False
        self._receiver: e.Receiver | None = None
        self._report_at = 0.0
        # The typed line
        self._line, self._stage, self._stage_at = WAKE_LINE, Stage.RESTING, 0.0
        self._enters = self._unanswered = 0
        self._not_before = 0.0
        self._forced = self._file_line_entered = False
        self._why_waiting: str | None = None

    @property
    def stage(self) -> Stage:
        return self._stage

    @property
    def has_mail(self) -> bool:
        return not self._claiming and bool(self._offered.difference(self._with_engine))

    @property
    def has_urgent_mail(self) -> bool:
        return not self._claiming and bool(self._urgent.intersection(self._offered).difference(self._with_engine))

    @property
    def _with_engine(self) -> tuple[int, ...]:
        return (*self._handed_over, *self._responded, *self._answered)

    @property
    def may_hand_over(self) -> bool:
        """False once mail has been handed over too often with no evidence that it arrived."""
        return self._unconfirmed_tries < MOST_TRIES

    @property
    def last_try_was_dropped(self) -> bool:
        return self._drops > 0

    @property
    def gave_up(self) -> str | None:
        """Why no more lines are typed, for the owner."""
        if not self.may_hand_over:
            return "it has been handed the mail twice, and nothing shows that its model got it"
        return "it has not answered two wake lines" if self._unanswered >= MOST_TRIES else None

    @property
    def is_at_rest(self) -> bool:
        """There is nothing that the passing of time could change, so no `Tick` is needed."""
        return self._stage is Stage.RESTING and not (
            self._offered or self._responded or self._answered or self._forced or self._why_waiting
        )

    @property
    def awaits_response(self) -> bool:
        return bool(self._handed_over or self._responded)

    @property
    def handed_over(self) -> list[int]:
        return list(self._handed_over)

    @property
    def filed(self) -> tuple[Letter, ...]:
        return self._filed

    @property
    def is_claiming(self) -> bool:
        return self._claiming

    @property
    def unreported(self) -> list[int]:
        return list(self._answered)

    @property
    def why_waiting(self) -> str | None:
        """Why mail that could be delivered is not, for the owner."""
        return self._why_waiting

    def is_waiting(self, number: int) -> bool:
        return number in self._offered and number not in self._with_engine

    def last_from(self, sender: str) -> int | None:
        """That sender's newest letter in the last handover."""
        return self._last_from.get(fold(sender))

    def handle(self, event: e.DeliveryEvent, now: float) -> list[e.Action]:
        return [*self._react(event, now), *self._report_if_due(now)]

    def _react(self, event: e.DeliveryEvent, now: float) -> list[e.Action]:
        match event:
            case e.Tick():
                overdue = tuple(number for number in self._responded if self._is_overdue(number, now))
                return [e.JudgeReceipts(overdue)] if overdue else self._on_tick(event, now)
            case e.Offered(ids, urgent):
                self._offered, self._urgent = set(ids), set(urgent)
            case e.ReplyAwaited(receiver, mid_turn=mid_turn):
                return [e.HandOver(receiver, ())] if self._claiming else self._claim(receiver, mid_turn)
            case e.Claimed(letters):
                return self._on_claimed(letters)
            case e.Taken(letters, at, mid_turn):
                self._mid_turn.intersection_update(self._handed_over)
                self._mid_turn.update(letter.id for letter in letters if mid_turn)
                self._unrecorded.intersection_update(self._with_engine)
                self._unrecorded.update(self._mid_turn)
                self._handed_over += self._note_senders(letters)
                self._handed_at = at
                self._received.difference_update(self._handed_over[-len(letters) :])
                self._unconfirmed.difference_update(self._handed_over)
                self._rest()
            case e.Received(ids):
                self._on_received(ids)
            case e.Unconfirmed(ids):
                self._unconfirmed.update(ids)
                self._responded = {number: at for number, at in self._responded.items() if number not in ids}
                self._unconfirmed_tries += 1
            case e.Filed(letters, line):
                self._filed, self._line = letters, line
            case e.PromptSeen():
                self._rest()
            case e.RequestSeen() if self._stage is Stage.ENTERED:
                self._rest()
            case e.RequestSeen():
                self._unanswered = 0  # It may have come after the line was given up.
            case e.ModelResponded(at, ends_turn) if self._bears_on_handover(at):
                early = set() if ends_turn else self._mid_turn - self._received
                self._responded |= {number: now for number in self._handed_over if number not in early}
                self._handed_over, self._drops = [number for number in self._handed_over if number in early], 0
                self._settle_responded()
            case e.AnswerRecorded(at) if at >= self._handed_at - _RECORD_ROUNDING:
                self._unrecorded.clear()
            case e.TurnDropped(at) if self._bears_on_handover(at):
                self._received.difference_update(self._handed_over)
                self._handed_over = []
                self._wait_after_drop(now)
            case e.RequestAnswered(lines) if self._filed and any(line.startswith(self._line) for line in lines):
                self._file_answered()
            case e.RequestsEnded() if self._filed and self._file_line_entered:
                self._file_line_entered = False
                self._wait_after_drop(now)
            case e.Reported(ids, stored):
                self._on_reported(ids, stored, now)
            case e.SightRegained():
                self._not_before = 0
            case e.OwnerInsists():
                self._stage, self._forced = Stage.RESTING, True
        return []

    # The letters

    def _claim(self, receiver: e.Receiver | None, only_urgent: bool = False) -> list[e.Action]:
        self._claiming, self._claiming_urgent, self._receiver = True, only_urgent, receiver
        return [e.ClaimMail(self._with_engine, only_urgent)]

    def _on_claimed(self, letters: tuple[Letter, ...]) -> list[e.Action]:
        receiver, self._receiver, self._claiming = self._receiver, None, False
        if not letters:
            (self._urgent if self._claiming_urgent else self._offered).clear()
        if receiver:
            return [e.HandOver(receiver, letters)]
        return [e.WriteFile(letters)] if letters else []

    def _note_senders(self, letters: tuple[Letter, ...]) -> list[int]:
        self._last_from = {fold(letter.sender): letter.id for letter in letters}
        return [letter.id for letter in letters]

    def _on_received(self, ids: tuple[int, ...]) -> None:
        self._received.update(set(ids).intersection((*self._handed_over, *self._responded)))
        self._answered += [number for number in ids if number in self._unconfirmed]
        self._unconfirmed.difference_update(ids)
        self._unconfirmed_tries = 0
        self._settle_responded()

    def _settle_responded(self) -> None:
        for number in [number for number in self._responded if number in self._received or not self._needs_receipts]:
            del self._responded[number]
            self._received.discard(number)
            self._answered.append(number)

    def _is_overdue(self, number: int, now: float) -> bool:
        return now - self._responded[number] >= (TRANSCRIPT_TIMEOUT if number in self._unrecorded else RECEIPT_TIMEOUT)

    def _bears_on_handover(self, at: float | None) -> bool:
        return bool(self._handed_over) and (at is None or at >= self._handed_at - _RECORD_ROUNDING)

    def _file_answered(self) -> None:
        self._answered += self._note_senders(self._filed)
        self._filed, self._file_line_entered, self._drops = (), False, 0

    def _wait_after_drop(self, now: float) -> None:
        self._not_before = now + RETRY_AFTER_DROP * 2**self._drops
        self._drops = min(self._drops + 1, 7)

    def _report_if_due(self, now: float) -> list[e.Action]:
        if self._reporting or not self._answered or now < self._report_at:
            return []
        self._reporting = True
        return [e.ReportDelivered(tuple(self._answered))]

    def _on_reported(self, ids: tuple[int, ...], stored: bool, now: float) -> None:
        self._reporting = False
        if stored:
            del self._answered[: len(ids)]
            self._offered.difference_update(ids)
        else:
            self._report_at = now + REPORT_AGAIN

    # The typed line

    def _on_tick(self, tick: e.Tick, now: float) -> list[e.Action]:
        wanted = tick.may_take_mail and self.has_mail
        if self._stage is not Stage.RESTING:
            return self._follow_line(tick.box, wanted, now)
        if self._claiming and not self._bridge.replies:
            return []
        self._why_waiting = None
        if not wanted:
            self._forced = False
            return []
        # A file with cancelled mail is not named again. Until then, the model may yet answer the rest of it.
        some_cancelled = not self._offered.issuperset(letter.id for letter in self._filed)
        if some_cancelled and (self._forced or not tick.box.obstacle(now, self._line)):
            self._filed, self._file_line_entered = (), False
        if self._bridge.replies or self._filed:
            return self._begin_line(tick.box, now)
        # Claimed mail is no longer forwarded, so it is claimed only once its line can be typed.
        if not self._forced:
            self._why_waiting = tick.box.obstacle(now) or (None if tick.started else "it is still starting")
        return [] if self._why_waiting else self._claim(None)

    def _begin_line(self, box: e.InputBox, now: float) -> list[e.Action]:
        in_box = box.box_holds(self._line)
        if not self._forced:
            self._why_waiting = self.gave_up or box.obstacle(now, self._line if in_box else None)
            if not self._why_waiting and now < self._not_before:
                self._why_waiting = "the last try did not get through"
            if self._why_waiting:
                return []
        self._enters = 0
        if in_box:  # Esc or a dialog left it there. It is inview's text, and not a draft.
            return self._enter(now)
        self._stage, self._stage_at = Stage.TYPED, now
        return [e.TypeLine(self._line)]

    def _follow_line(self, box: e.InputBox, wanted: bool, now: float) -> list[e.Action]:
        self._why_waiting = None
        age, in_box, obstacle = now - self._stage_at, box.box_holds(self._line), box.obstacle(now, self._line)
        # With no screen rules, any echo stands for the line. A menu that takes no text gives none.
        echoed = in_box if self._reads_screen else box.printed_since(self._stage_at)
        if self._stage is Stage.TYPED:
            safe = echoed and not obstacle
            if age >= self._enter_delay and (self._forced or safe):
                return self._enter(now)
        elif in_box and not obstacle and age >= ENTER_AGAIN and self._enters < MOST_ENTERS:
            return self._enter(now)
        if age >= ECHO_TIMEOUT:
            # With no screen rules, nothing could tell later that an echoed line is still there, so it keeps waiting.
            if self._stage is Stage.ENTERED or self._reads_screen or not echoed:
                self._give_up(blocked=self._stage is Stage.TYPED and bool(obstacle), now=now)
            if wanted:
                self._why_waiting = obstacle or "it has not answered the wake line"
        return []

    def _enter(self, now: float) -> list[e.Action]:
        self._stage, self._stage_at, self._forced = Stage.ENTERED, now, False
        self._enters += 1
        self._file_line_entered = bool(self._filed)
        if not self._bridge.reports:  # Nothing will ever say more than that the line was typed.
            self._rest()
            self._file_answered()
        return [e.PressEnter()]

    def _give_up(self, blocked: bool, now: float) -> None:
        if not blocked:
            self._not_before = now + FIRST_RETRY
            self._unanswered += 1
        self._stage = Stage.RESTING

    def _rest(self) -> None:
        self._stage, self._unanswered, self._forced = Stage.RESTING, 0, False
