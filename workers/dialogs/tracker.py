"""Which dialogs are open, from hooks, the screen, the transcript and the owner's keys.

A hook says what is asked, but not whether the owner is: the engine's rules or another hook may settle it. So a request
gets its card once the screen has shown a dialog for a moment, or once its hook has been held for that long by an engine
that shows none meanwhile. A dialog that no hook explains is quoted from the screen.

No engine says that a dialog has been answered. It is over when its call has a result, its turn ends, or the screen
moves on. A wrong guess there is safe: the hook gets the empty reply, and the dialog gets a card from the screen.
"""

import math
import re
from collections.abc import Callable, Sequence

from ..engines.common.asking import DIALOG_HOOK_TIMEOUT
from ..engines.facts import Call, Event, Hook, Record, ScreenState, ToolFailed, ToolRan
from ..engines.interface import Engine
from . import screen_text
from .calls import OpenCalls, has_own_id
from .matching import REDRAW, OnScreen, has_moved_on, likely_shown, was_mistaken
from .model_gate import ModelGate
from .requests import SHOWN_WITHIN, HeldHook, Outcome, Request, SentAnswer

CARD_AFTER = 0.4  # A request that another hook settles is over by then.
DIALOG_TIMEOUT = 10.0  # A request whose dialog has not come by then was settled without one.
NO_DIALOG_AFTER = 1.5  # An engine that ignored an answer would have shown the dialog that it hid by then.
ANSWER_TIMEOUT = 6.0  # An answer whose dialog is still there by then was ignored.
LONGEST_HOLD = DIALOG_HOOK_TIMEOUT - 3600  # Some engines take a hook's timeout for a refusal.
MOST_HELD = 64
MENU_WITHIN = 3.0  # A dialog that opens this soon after the owner's keys, with no turn begun, is the owner's own menu.
TIME_TO_SEE = 0.7  # Keys are dropped until a dialog that was hidden has been on screen for this long.
LONGEST_KEY_GUARD = 3.0  # They pass again by then, even if it never appears.

_ANSWERING_KEY = re.compile(rb"[\w\x1b\x03]|\x1b\[(13|27)(;[\d:]+)?u")  # Some engines ask for keys as `CSI u`.
_ENDS_TURN = (Event.PROMPT, Event.TURN_END, Event.TURN_FAILED, Event.INTERRUPTED)
_PERMISSION_PROMPT = "a permission prompt"
_NEVER_A_MENU = (_PERMISSION_PROMPT, "a question", "a plan to approve")
_MAY_SHOW_A_KEY = re.compile("key|sign-in")


class DialogTracker:
    def __init__(self, engine: type[Engine], on_denied: Callable[[Call], object] = lambda _: None) -> None:
        """`on_denied` hears of each call that the owner has been told was denied."""
        self._on_denied = on_denied
        self._hook_hides_dialog, self._reads_screen = engine.hook_hides_dialog, engine.reads_screen
        self._requests: list[Request] = []  # the oldest first
        self._calls, self._model_gate = OpenCalls(), ModelGate()
        self._shown: Request | None = None  # the one that the screen shows
        self._gone_since: float | None = None  # since when the screen has shown no dialog in its place
        self._text = ""
        self._outlived: str | None = None  # the text of a dialog that was still on screen when its call had a result
        self._fading: str | None = None  # the name of a hook's dialog that is over, until the screen has no dialog
        self._attached = self._attended = False
        self._key_at = self._menu_key_at = self._guard_keys_until = -math.inf

    # Hooks and records

    def on_request(self, hook: Hook, held: HeldHook, may_hold: bool, now: float) -> None:
        """Either holds the hook or replies to it."""
        assert hook.asked
        if self._shown and self._gone_since is not None:
            self._end(self._shown, "taken")
        request = Request(hook.asked.action, hook.asked.quote, now, from_hook=True, subagent=hook.subagent)
        request.call, request.awaited_since = hook.call and self._calls.take(hook.call), now
        request.is_open = hook.asked.is_open
        request.hides_dialog = self._hook_hides_dialog or hook.asked.hides_dialog
        may_hold &= hook.asked.answerable and len(self._requests) < MOST_HELD
        if may_hold and not (request.hides_dialog and self._attached) and request.can_be_shown_whole:
            request.held, request.thread, request.stops_model = held, hook.thread, True
            request.release_at = now + (hook.asked.longest_hold or LONGEST_HOLD)
            held.hold()
        else:
            held.release()
        if len(self._requests) < 2 * MOST_HELD:
            self._requests.append(request)

    def on_model_request(self, hook: Hook, held: HeldHook) -> None:
        self._model_gate.on_model_request(hook.thread, held, self._waiting_threads)

    @property
    def _waiting_threads(self) -> set[str | None]:
        return {request.thread for request in self._requests if request.stops_model and not request.sent}

    def on_hook(self, hook: Hook) -> None:
        if hook.event in (Event.PROMPT, Event.BEFORE_TOOL):
            self._menu_key_at = -math.inf
        if hook.call and hook.event is Event.BEFORE_TOOL:
            # Some engines send this hook only once the call has been approved.
            if request := self._about(hook.call, lambda one: not one.held and not (one.call and has_own_id(one.call))):
                self._end_by_result(request, ran=True)
            else:
                self._calls.add(hook.call)
        elif hook.call and hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED):
            self._on_result(hook.call, ran=hook.event is Event.AFTER_TOOL)
        elif hook.event in _ENDS_TURN and not hook.subagent:
            for request in [one for one in self._requests if one.from_hook and not one.subagent]:
                self._end(request, "taken" if hook.event is Event.TURN_END else "overtaken")

    def on_record(self, record: Record) -> None:
        # Without an id, this may be the record of an earlier call of the same kind.
        if isinstance(record, ToolRan | ToolFailed) and has_own_id(record.call):
            self._on_result(record.call, ran=False, by_id=True)

    def _on_result(self, call: Call, ran: bool, by_id: bool = False) -> None:
        self._calls.remove(call.key)
        request = self._about(call, lambda one: bool(one.call and one.call.key == call.key and has_own_id(call)))
        if not (request or by_id):
            request = self._about(call, lambda one: not one.is_hidden)
        if request:
            self._end_by_result(request, ran)

    def _about(self, call: Call, holds: Callable[[Request], bool]) -> Request | None:
        return next((one for one in self._requests if one.is_about(call) and holds(one)), None)

    def _end_by_result(self, request: Request, ran: bool) -> None:
        if request is self._shown:
            self._outlived = self._text
        self._end(request, "ignored" if ran and request.sent and not request.sent.allow else "taken")

    # The owner

    def on_viewers(self, attached: bool, attended: bool, now: float) -> None:
        self._attached, self._attended = attached, attended
        if attached:
            self._reveal(now)

    def admit_keys(self, now: float) -> bool:
        """False if a key now could answer a dialog that is about to appear, or that has only just done so."""
        self._reveal(now)  # Keys can come before the news that their terminal is attached.
        return now >= self._guard_keys_until

    def _reveal(self, now: float) -> None:
        for request in self._requests:
            if request.is_hidden:
                request.release(now)
                self._guard_keys_until = now + LONGEST_KEY_GUARD

    def on_owner_keys(self, keys: bytes, now: float) -> None:
        self._key_at = now
        if not self._shown or self._shown.owners_menu:
            self._menu_key_at = now
        if self._shown and (b"\r" in keys or _ANSWERING_KEY.fullmatch(keys)):
            self._shown.pressed_at, self._shown.entered = now, b"\r" in keys

    def release_all(self, now: float) -> None:
        """For a pause, and for the end of the run."""
        for request in self._requests:
            request.release(now)
            request.stops_model = False
            self._settle(request, "overtaken")
        self._model_gate.open_for_all_but(())

    # The screen

    def on_screen(
        self, screen: ScreenState, rows: Callable[[], Sequence[str]], last_hook_asked: bool, now: float
    ) -> None:
        """Where the screen tells nothing, `last_hook_asked` does."""
        for request in self._requests:
            if request.held and (not request.held.is_open or now >= request.release_at):
                request.release(now)
                request.awaited_since -= DIALOG_TIMEOUT - SHOWN_WITHIN  # The engine may have given it up.
        is_blocked = screen.state == "blocked" and not screen.limit  # A usage limit has a card of its own.
        is_unknown = screen.state is None or (self._reads_screen and screen.state == "idle" and screen.box is None)
        may_be_blocked = is_unknown and last_hook_asked and not any(one.is_hidden for one in self._requests)
        if not is_blocked:
            self._fading = None
        if is_blocked or may_be_blocked:
            self._text = screen.quote or screen_text.dialog_text(rows())
            self._follow_dialog(screen.dialog or "a dialog", is_blocked or not self._reads_screen, now)
        elif self._shown:
            self._gone_since = now if self._gone_since is None else self._gone_since
            if now - self._gone_since >= REDRAW or self._shown.pressed_at is not None:
                self._end(self._shown, "taken")
        for request in list(self._requests):
            self._follow_timers(request, now)
        self._model_gate.open_for_all_but(self._waiting_threads)

    def _follow_dialog(self, name: str, is_certain: bool, now: float) -> None:
        self._gone_since, words = None, screen_text.words_in(self._text)
        if name == _PERMISSION_PROMPT and not self._hook_hides_dialog:
            self._find_unhidden(words, now)
        waiting = [one for one in self._requests if one.from_hook and not one.is_hidden]
        dialog = OnScreen(name, self._text, words)
        likely = likely_shown(waiting, dialog)
        if self._shown and was_mistaken(self._shown, likely, dialog):
            self._shown.shown_since, self._shown = None, None
        elif self._shown and self._shown.is_unanswered and self._shown not in likely:
            self._shown.put_back()  # Gemini CLI shows the first request that is ready, until an earlier one is.
            self._shown = None
        if (shown := self._shown) and has_moved_on(shown, likely, self._requests, dialog, now):
            self._end(shown, "taken")
            if not shown.from_hook and shown.pressed_at is None and likely:
                self._take_over(shown, likely[0], words)
        if not self._shown:
            self._shown = next((one for one in likely if one in self._requests), None)
        if not self._shown and is_certain:
            self._shown = self._from_screen(name, now)
            self._requests.append(self._shown)
        if shown := self._shown:
            self._note_shown(shown, name, words, now)
        for request in waiting:
            request.awaited_since = now  # It may be waiting behind this one.

    def _from_screen(self, name: str, now: float) -> Request:
        request = Request(f"is waiting at {name}", "", now)
        if name not in _NEVER_A_MENU:
            request.owners_menu = now - self._menu_key_at < MENU_WITHIN
            # Not every step of signing in has a name, and the next may repeat what the owner has just typed.
            request.may_show_a_key = bool(_MAY_SHOW_A_KEY.search(name)) or now - self._key_at < MENU_WITHIN
        return request

    def _find_unhidden(self, words: frozenset[str], now: float) -> None:
        """An engine that hides only some dialogs may show one that its hook gave no sign of."""
        if any(one.from_hook and not one.is_hidden for one in self._requests):
            return
        hidden = [one for one in self._requests if one.is_hidden]
        if likely := [
            one for one in hidden if now - one.at < SHOWN_WITHIN or screen_text.is_mostly_shown(one.words, words)
        ]:
            likely[screen_text.best_shown([one.words for one in likely], words)[0]].hides_dialog = False

    def _take_over(self, from_screen: Request, late: Request, words: frozenset[str]) -> None:
        """A hook may come after its dialog has had a card, which then stays."""
        if from_screen.has_card and not late.has_card and screen_text.is_mostly_shown(late.words, words):
            late.id, late.has_card, late.was_requoted = from_screen.id, True, True

    def _note_shown(self, shown: Request, name: str, words: frozenset[str], now: float) -> None:
        if shown.shown_since is None:
            shown.shown_since, shown.dialog_name = now, name
            self._guard_keys_until = min(self._guard_keys_until, now + TIME_TO_SEE)
        # The quote is fixed by its card or by a key, so that nothing which the owner types gets into it.
        if not (shown.from_hook or shown.has_card or self._key_at > shown.shown_since):
            shown.rewrite(screen_text.without_keys(self._text) if shown.may_show_a_key else self._text)
        shown.most_shown = max(shown.most_shown, screen_text.share_shown(shown.words, words))

    def _follow_timers(self, request: Request, now: float) -> None:
        is_shown = request is self._shown
        if sent := request.sent:
            if request.hides_dialog and not is_shown and now - sent.at >= NO_DIALOG_AFTER and sent.hook.has_ended:
                self._end(request, "taken")
            elif not (request.hides_dialog or is_shown) and self._text != sent.screen:
                self._end(request, "taken")  # The dialog on top of it counts those that wait.
            elif now - sent.at >= ANSWER_TIMEOUT:
                self._settle(request, "ignored")
        elif not (is_shown or request.is_hidden) and now - request.awaited_since >= DIALOG_TIMEOUT:
            self._end(request, "overtaken")
        since = request.at if request.is_hidden else request.shown_since if is_shown else None
        may_be_over = request.text == self._outlived or request.dialog_name == self._fading
        delay = SHOWN_WITHIN if may_be_over and not request.from_hook else CARD_AFTER
        if is_shown and request.is_open and not request.has_card and request.is_named_by(self._text):
            delay = 0
        if since is not None and now - since >= delay and not (is_shown and self._gone_since is not None):
            request.has_card |= not request.owners_menu

    def on_menu_left_open(self, grace: float, now: float) -> None:
        """A menu that the owner has walked away from holds the agent up like any other dialog."""
        if self._shown and self._shown.owners_menu and not self._attended and now - self._key_at >= grace:
            self._shown.has_card = True

    # Answers

    def is_being_settled(self, request: Request, now: float) -> bool:
        """An answer now could not be told from the one that came before it."""
        is_leaving = request is self._shown and self._gone_since is not None
        return bool(request.sent) or is_leaving or request.has_had_a_key(now)

    def send(
        self, request: Request, allow: bool, reason: str, now: float, on_outcome: Callable[[Outcome], object]
    ) -> bool:
        """Returns whether the engine was still waiting. If so, `on_outcome` is called once, later."""
        if not request.held:
            return False
        hook = request.held
        in_time = hook.answer(allow, reason)
        request.held, request.awaited_since = None, now
        if in_time:
            request.sent, request.pressed_at = SentAnswer(hook, allow, now, on_outcome, self._text), None
        return in_time

    def _settle(self, request: Request, outcome: Outcome) -> None:
        sent, request.sent = request.sent, None
        if not sent:
            return
        outcome = "overtaken" if request.pressed_at is not None else outcome
        sent.on_outcome(outcome)
        if outcome == "taken" and not sent.allow and request.call and self._calls.is_certain(request.call):
            self._on_denied(request.call)

    def _end(self, request: Request, outcome: Outcome) -> None:
        """`outcome` is that of an answer, if one has been sent."""
        request.release(0)
        self._requests.remove(request)
        if request is self._shown:
            if request.from_hook and self._gone_since is None:
                self._fading = request.dialog_name
            self._shown = self._gone_since = None
        self._settle(request, outcome)

    # Conclusions

    @property
    def current(self) -> Request | None:
        """The oldest request that needs the owner."""
        return next((request for request in self._requests if request.has_card), None)

    @property
    def others(self) -> int:
        return max(sum(not request.owners_menu for request in self._requests) - 1, 0)

    @property
    def has_request(self) -> bool:
        """Whether Enter might approve something. Any other dialog may be a screen that inview has misread."""
        return any(one.from_hook or one.dialog_name == _PERMISSION_PROMPT for one in self._requests)

    @property
    def is_hiding(self) -> bool:
        """The agent waits for the owner, although its screen shows no dialog."""
        return any(request.is_hidden or request.is_being_revealed for request in self._requests)

    @property
    def awaits_outcome(self) -> bool:
        return any(request.sent for request in self._requests)
