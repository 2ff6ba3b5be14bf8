"""Makes turns out of model requests. It tells the run what hooks would have, and fits the transcript to that."""

import math
import time
from collections.abc import Iterator

from msgspec.structs import replace

from ...engines.facts import ApiError, Call, Event, Hook, Prompted, Record, Responded, ToolRan
from ...mail import events
from ...proxy.reports import Answered, Aside, Asked, Report, RequestFailed, Uncounted, Unreadable, Used
from ...state.run import RunState

RETRY_TIMEOUT = 5.0  # An engine that has not asked again this long after an error has given the turn up.
RECORDED_WITHIN = 10.0  # An engine has a response in its transcript within this long of its end.

_UNCOUNTED = "inview's proxy could not read the usage in a response."


class TurnBuilder:
    def __init__(self, run: RunState) -> None:
        self._run = run
        self._open: dict[int, Asked] = {}
        self._asides: set[int] = set()
        self._calls: list[tuple[Call, ...]] = []  # one entry for each answer whose results are still to come
        self._called_at = 0.0
        self._error: str | None = None
        self._paused = False  # The provider has paused the turn, and the engine has yet to ask again.
        self._heard_at = self._heard_monotonic = -math.inf
        self._prompted_monotonic = -math.inf

    def on_report(self, report: Report, drill: bool) -> None:
        run = self._run
        match report:
            case Used() | Uncounted() if run.engine.traits.has_transcript:
                pass  # A transcript counts what bypasses the proxy too.
            case Used():
                self._used(report)
            case Uncounted():
                self._uncounted()
            case Asked() | Answered() | RequestFailed() | Aside() if drill:
                self._open.pop(report.number, None)
                self._asides.discard(report.number)
            case Aside(number, open=True):
                self._asides.add(number)
            case Aside(number):
                self._asides.discard(number)
            case Unreadable(what, error):
                run.engine.setup.report(f"inview's proxy could not read {what}: {error}.")
            case Asked():
                self._asked(report)
            case Answered():
                self._answered(report)
            case RequestFailed():
                self._failed(report)

    def _used(self, used: Used) -> None:
        run = self._run
        if not (records := run.engine.checked_usage(used.spent)):
            self._uncounted()
        elif not used.estimated:
            run.spend.on_counting(None, "proxy")
        run.on_records(records)

    def _uncounted(self) -> None:
        self._run.engine.setup.report(_UNCOUNTED)
        self._run.spend.on_counting(_UNCOUNTED, "proxy")

    def on_proxy_lost(self) -> None:
        self._asides.clear()
        for number in list(self._open):
            self._failed(RequestFailed(number, "inview's proxy died"))

    def step(self) -> bool:
        """Returns whether a turn has just been given up."""
        run, quiet = self._run, self._run.now - self._heard_at
        run.evidence.on_proxy_requests(any_open=bool(self._open or self._asides))
        if self._open:
            run.activity.on_turn_open(run.now)
        elif (self._error or self._paused) and quiet >= RETRY_TIMEOUT and run.activity.screen.state != "working":
            if self._error and not run.engine.traits.has_transcript:
                run.on_records([ApiError(time.time(), self._error)])
            self._end(Event.TURN_FAILED if self._error else Event.TURN_END)
            return True
        return False

    def _asked(self, asked: Asked) -> None:
        run = self._run
        retry, self._error = self._error is not None, None
        if self._paused:  # It repeats the news of the request that was paused.
            asked, is_prompt, self._paused = replace(asked, results=()), False, False
        else:
            is_prompt = bool(asked.mail_lines) or not (asked.results or retry)
        run.mail.handle(events.RequestSeen())
        # While a tool runs, a new conversation is a subagent's, unless something shows that the tool was abandoned.
        if is_prompt and (asked.mail_lines or not run.activity.in_turn or run.activity.key_at > self._called_at):
            self._calls.clear()
        is_prompt &= not (self._open or self._calls)
        self._open[asked.number] = asked
        if asked.results and self._calls:
            # An engine may give the calls ids of its own, and then it is the newest that have finished.
            known = (calls for calls in self._calls if any(call.key in asked.results for call in calls))
            self._calls.remove(finished := next(known, self._calls[-1]))
            for call in finished:
                self._as_hook(Event.AFTER_TOOL, call)
        self._as_hook(Event.PROMPT if is_prompt else Event.OTHER, prompt=asked.prompt if is_prompt else "")
        run.activity.on_turn_open(run.now)

    def _answered(self, answered: Answered) -> None:
        asked = self._open.pop(answered.number, None)
        self._run.mail.handle(events.RequestAnswered(asked.mail_lines if asked else ()))
        if answered.goes_on and not answered.calls:
            self._paused = True
            self._as_hook(Event.OTHER)
            return
        if not answered.calls:
            self._end(Event.TURN_END, answered.message)
            return
        self._calls.append(answered.calls)
        self._called_at = self._run.now
        for call in answered.calls:
            self._as_hook(Event.BEFORE_TOOL, call)

    def _failed(self, failed: RequestFailed) -> None:
        self._open.pop(failed.number, None)
        if failed.error:
            self._error = failed.error
            self._as_hook(Event.OTHER)
        else:
            self._end(Event.INTERRUPTED)

    def _end(self, event: Event, message: str | None = None) -> None:
        self._error, self._paused = None, False
        if self._open or self._calls:  # It was a subagent's, or the turn goes on beside it.
            self._as_hook(Event.OTHER)
        else:
            self._as_hook(event, message=message)
            self._run.mail.handle(events.RequestsEnded())

    def _as_hook(self, event: Event, call: Call | None = None, prompt: str = "", message: str | None = None) -> None:
        goes_on = bool(self._calls or self._error or self._paused)
        self._heard_at, self._heard_monotonic = self._run.now, time.monotonic()
        hook = Hook(event=event, name=event.value, call=call, prompt=prompt, message=message, background=goes_on)
        self._run.on_hook(hook)

    def reconcile(self, records: list[Record]) -> Iterator[Record]:
        """A transcript's ids are not the API's, so a response is matched to a request by its time."""
        unseen = self._run.evidence.has_misses
        for record in records:
            if isinstance(record, Prompted):
                self._prompted_monotonic = self._run.transcript.written_at(record)
            elif isinstance(record, Responded):
                unseen = not self._passed_through(record)
                if not unseen:
                    self._run.evidence.on_proxy_match()
                # Every response needs a request, also one that would need no hook.
                record = replace(record, turn=(record.turn or "unheard") if unseen else None)
            if unseen or not isinstance(record, ToolRan):
                yield record

    def _passed_through(self, response: Responded) -> bool:
        # By both clocks, since a pause stops one and a transcript may be read late on the other.
        lag = min(self._run.transcript.written_at(response) - self._heard_monotonic, self._run.now - self._heard_at)
        return bool(self._open) or (self._heard_monotonic >= self._prompted_monotonic and lag <= RECORDED_WITHIN)
