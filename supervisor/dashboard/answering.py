"""Allows and denies requests. Each answer names the request that was drawn when its key was pressed."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType

from ...config.errors import UserError
from ...config.names import title
from ...config.text import one_line
from ..client import answers
from . import card_queue
from .background import carry_out
from .card_queue import CardQueue, Request
from .dialogs import Drafts, FormDialog
from .presses import QUIET, Presses
from .reader import TextDialog
from .runner import ActionRunner
from .widgets import KeyButton

_UNTIL_THE_CARD_CLOSES = 2.0
_NOT_ALONE = "That key came together with another, so nothing was done. Press it once."
_HELD = "That may be a held key, so nothing was done. Wait a second, and press again."


class Answerer:
    def __init__(
        self,
        runner: ActionRunner,
        queue: CardQueue,
        presses: Presses,
        is_stale: Callable[[], bool],
        redraw: Callable[[], None],
    ) -> None:
        self._runner, self._queue, self._presses = runner, queue, presses
        self._is_stale, self._redraw = is_stale, redraw
        self._reasons: dict[str, Drafts] = {}  # by the dialog's id

    def on_answer_key(self, allow: bool) -> None:
        if not (request := self._aimed_at()):
            return
        if allow and not request.is_all_shown:
            self.review(request)
        else:
            self.if_deliberate(
                request, self._queue.settles_at(), lambda: self.answer(request, allow), self._runner.refuse
            )

    def deny_with_reason(self) -> None:
        if request := self._aimed_at():
            self.if_deliberate(request, self._queue.settles_at(), lambda: self.ask_why(request), self._runner.refuse)

    def _aimed_at(self) -> Request | None:
        if request := self._queue.drawn_request():
            return request
        if self._queue.first_answerable:
            self._queue.bring_to_front(self._queue.first_answerable)
            self._runner.refuse("That dialog is answered by attaching. Press again if you mean this one.")
            self._redraw()
        else:
            self._runner.refuse("No request can be answered from here, so nothing was done.")
        return None

    def if_deliberate(
        self, request: Request, settles_at: float, act: Callable[[], None], refuse: Callable[[str], None]
    ) -> None:
        """Acts a moment later, once it is plain that the last press stands alone."""
        presses, pressed_at = self._presses, self._presses.last

        def decide() -> None:
            if presses.last != pressed_at:
                refuse(_NOT_ALONE)
            elif self._is_stale():
                refuse("The data is stale, so nothing was done. To answer at its terminal, attach.")
            elif not any(card.is_answerable and card.is_about(request) for card in self._queue.cards):
                refuse("That request can no longer be answered from here, so nothing was done.")
            else:
                act()

        async def wait_for_quiet() -> None:
            await asyncio.sleep(QUIET)
            self._runner.app.call_later(decide)  # Keys that are already in the queue go first.

        if presses.may_be_held:
            refuse(_HELD)
        elif presses.is_doubled:
            refuse(_NOT_ALONE)
        elif pressed_at < settles_at:
            refuse(card_queue.CHANGED)
        else:
            self._runner.run_worker(wait_for_quiet())

    def answer(self, request: Request, allow: bool) -> None:
        async def send() -> None:
            try:
                await self._send(request, allow, "")
            except UserError as refusal:
                self._runner.refuse(refusal)

        self._runner.run_worker(send())

    def ask_why(self, request: Request) -> None:
        async def submit(_to: str, reason: str) -> None:
            await self._send(request, False, reason.strip())

        heading = f"Deny {title(request.agent)}'s request: {request.dialog['quote']}"
        drafts = self._reasons.setdefault(request.dialog["id"], {})
        self._runner.app.push_screen(FormDialog(heading, submit, (), None, "What to tell it", drafts))

    async def _send(self, request: Request, allow: bool, reason: str) -> None:
        name, id = request.agent, request.dialog["id"]
        self._queue.leave_out(id, math.inf)
        self._runner.say(f"{'Allow' if allow else 'Deny'} {title(name)}'s request …")
        self._redraw()
        hidden_for = 0.0
        try:
            width = self._runner.app.size.width
            await self._runner.carry_out(
                lambda client: one_line(answers.answer(client, name, id, allow, reason), width)
            )
            hidden_for = _UNTIL_THE_CARD_CLOSES
        finally:
            self._queue.leave_out(id, time.monotonic() + hidden_for)
            self._redraw()

    def review(self, request: Request) -> None:
        name, dialog, app = request.agent, request.dialog, self._runner.app

        def show(text: str) -> None:
            if len(app.screen_stack) == 1:
                heading = f"{title(name)} {dialog['action']}"
                is_answerable = dialog["answerable"]
                app.push_screen(
                    RequestDialog(heading, text, request, self)
                    if is_answerable
                    else TextDialog(heading, text, is_quote=True)
                )

        async def fetch() -> None:
            try:
                config = self._runner.config
                show(await carry_out(config, lambda client: answers.whole_request(client, name, dialog["id"])))
            except UserError as refusal:
                self._runner.refuse(refusal)

        if dialog["is_whole"]:
            show(dialog["quote"])
        else:
            self._runner.run_worker(fetch(), group="review", exclusive=True)


class RequestDialog(TextDialog):
    """A whole request. It can be allowed once its end has been shown."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "allow", priority=True),
        Binding("d", "deny", priority=True),
        Binding("D", "deny_with_reason", priority=True),
    ]

    def __init__(self, heading: str, text: str, request: Request, answerer: Answerer) -> None:
        super().__init__(heading, text, is_quote=True)
        self._request, self._answerer = request, answerer
        self._settles_at = time.monotonic() + card_queue.SETTLE
        self._more = KeyButton("[Space] More", "screen.read_on", "more")
        self._allow = KeyButton("", "screen.allow", "allow")

    def on_pager_end_shown(self) -> None:
        self._more.show_text("")
        self._allow.show_text("[y] Allow   ")  # It is as wide as More, so the other buttons stay where they are.
        self._refusal.show_text("")

    def action_read_on(self) -> None:
        self._pager.action_page_down()

    def _buttons(self) -> list[KeyButton]:
        return [
            self._more,
            self._allow,
            KeyButton("[d] Deny", "screen.deny", "deny"),
            KeyButton("[D] Deny + why", "screen.deny_with_reason", "deny-with-reason"),
        ]

    def action_allow(self) -> None:
        if self._pager.end_shown_at == math.inf:
            self._refuse("There is more. Read to the end first, with Space, ↓ or End.")
        else:
            settles_at = max(self._settles_at, self._pager.end_shown_at)
            self._close_and(lambda: self._answerer.answer(self._request, True), settles_at)

    def action_deny(self) -> None:
        self._close_and(lambda: self._answerer.answer(self._request, False), self._settles_at)

    def action_deny_with_reason(self) -> None:
        self._close_and(lambda: self._answerer.ask_why(self._request), self._settles_at)

    def _close_and(self, act: Callable[[], None], settles_at: float) -> None:
        def close_and_act() -> None:
            if self.is_active:
                self.dismiss()
                act()

        self._answerer.if_deliberate(self._request, settles_at, close_and_act, self._refuse)

    def _refuse(self, why: str) -> None:
        self._refusal.show_text(f"✗ {why}")
