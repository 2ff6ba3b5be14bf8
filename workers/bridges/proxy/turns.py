"""Makes turns out of requests: tells the run what hooks would have told it, and squares the transcript with that."""

import math
import time
from collections.abc import Iterator

from msgspec.structs import replace

from ...engines.facts import ApiError, Call, Event, Hook, Prompted, Record, Responded, ToolRan
from ...mail.typist import Typist
from ...proxy.reports import Answered, Aside, Asked, Report, RequestFailed, Used
from ...state.run import Run

RETRY_TIMEOUT = 5.0  # An engine that has not asked again this long after an error has given the turn up.
RECORDED_WITHIN = 10.0  # of a response's end, an engine has stamped it in its transcript


class Turns:
    def __init__(self, run: Run, typist: Typist) -> None:
        self._run, self._typist = run, typist
        self._open: dict[int, Asked] = {}
        self._asides: set[int] = set()
        self._calls: list[tuple[Call, ...]] = []  # of each answer whose results have not gone to the model
        self._called_at = 0.0
        self._error: str | None = None
        self._heard_at = self._heard_wall = -math.inf
        self._prompted_wall = 0.0

    def take(self, report: Report, drill: bool) -> None:
        run = self._run
        match report:
            case Used(spent) if not run.engine.has_transcript:  # A transcript counts what bypasses the proxy too.
                run.witness([spent])
            case Asked() | Answered() | RequestFailed() | Aside() if drill:
                self._open.pop(report.number, None)
                self._asides.discard(report.number)
            case Aside(number, is_open):
                (self._asides.add if is_open else self._asides.discard)(number)
            case Asked():
                self._asked(report)
            case Answered():
                self._answered(report)
            case RequestFailed():
                self._unanswered(report)

    def lose_all(self) -> None:
        self._asides.clear()
        for number in list(self._open):
            self._unanswered(RequestFailed(number, "inview's proxy died"))

    def step(self) -> None:
        run, quiet = self._run, self._run.now - self._heard_at
        run.ledger.request_open = bool(self._open or self._asides)
        if self._open:
            run.activity_tracker.open_turn(run.now)
        elif self._error and quiet >= RETRY_TIMEOUT and run.activity_tracker.look.state != "working":
            if not run.engine.has_transcript:
                run.witness([ApiError(time.time(), self._error)])
            self._end(Event.TURN_FAILED)

    def _asked(self, asked: Asked) -> None:
        run = self._run
        retry, self._error = self._error is not None, None
        self._typist.asked()
        # While a tool runs, a new conversation is a subagent's, unless something shows that the tool was abandoned.
        is_prompt = bool(asked.mail_lines) or not (asked.results or retry)
        if is_prompt and (
            asked.mail_lines or not run.activity_tracker.in_turn or run.activity_tracker.key_at > self._called_at
        ):
            self._calls.clear()
        is_prompt &= not (self._open or self._calls)
        self._open[asked.number] = asked
        if asked.results and self._calls:
            # An engine may give the calls ids of its own, and then it is the newest that have finished.
            known = (calls for calls in self._calls if any(call.key in asked.results for call in calls))
            self._calls.remove(finished := next(known, self._calls[-1]))
            for call in finished:
                self._hear(Event.AFTER_TOOL, call)
        self._hear(Event.PROMPT if is_prompt else Event.OTHER)
        run.activity_tracker.open_turn(run.now)

    def _answered(self, answered: Answered) -> None:
        asked = self._open.pop(answered.number, None)
        self._typist.answered(asked.mail_lines if asked else ())
        if not answered.calls:
            self._end(Event.TURN_END)
            return
        self._calls.append(answered.calls)
        self._called_at = self._run.now
        for call in answered.calls:
            self._hear(Event.BEFORE_TOOL, call)

    def _unanswered(self, unanswered: RequestFailed) -> None:
        self._open.pop(unanswered.number, None)
        if unanswered.error:
            self._error = unanswered.error
            self._hear(Event.OTHER)
        else:
            self._end(Event.INTERRUPTED)

    def _end(self, event: Event) -> None:
        self._error = None
        if self._open or self._calls:  # It was a subagent's, or the turn goes on beside it.
            self._hear(Event.OTHER)
        else:
            self._hear(event)
            self._typist.turn_ended()

    def _hear(self, event: Event, call: Call | None = None) -> None:
        goes_on = bool(self._calls or self._error)
        self._heard_at, self._heard_wall = self._run.now, time.time()
        self._run.on_hook(Hook(event=event, name=event.value, call=call, background=goes_on))

    def reconcile(self, records: list[Record]) -> Iterator[Record]:
        """A transcript's ids are not the API's, so a response is matched to a request by its time."""
        ledger, unseen = self._run.ledger, self._run.ledger.has_misses
        for record in records:
            if isinstance(record, Prompted):
                self._prompted_wall = record.at
            elif isinstance(record, Responded):
                unseen = not self._passed_through(record)
                if not unseen:
                    ledger.witness_proven, record = True, replace(record, turn=None)
            if unseen or not isinstance(record, ToolRan):
                yield record

    def _passed_through(self, response: Responded) -> bool:
        # By both clocks, since a pause stops one and a transcript may be read late on the other.
        lag = min(response.at - self._heard_wall, self._run.now - self._heard_at)
        return bool(self._open) or (self._heard_wall >= self._prompted_wall and lag <= RECORDED_WITHIN)
