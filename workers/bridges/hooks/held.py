"""A dialog's hook, kept open until the owner answers."""

from collections.abc import Callable

import psutil

from ....config.errors import UserError
from ...engines.facts import Hook
from ...state.run import RunState
from ..hook_socket import HookRequest


class HeldDialogHook:
    def __init__(self, run: RunState, request: HookRequest, hook: Hook, objection: Callable[[], str | None]) -> None:
        """`objection` is asked at the time of an answer, since limits and caps may have changed during the wait."""
        self._run, self._request, self._hook, self._objection = run, request, hook, objection

    @property
    def is_open(self) -> bool:
        return not self._request.stream.closed and self._run.engine.may_keep_holding(self._hook)

    @property
    def has_ended(self) -> bool:
        return not psutil.pid_exists(self._request.pid)

    def hold(self) -> None:
        self._request.hold()

    def release(self) -> None:
        self._request.answer()

    def answer(self, allow: bool, reason: str) -> bool:
        run = self._run
        if allow and (objection := run.cap.text if run.cap else self._objection()):
            raise UserError(f"This cannot be allowed, so it still waits. {objection}")
        if not (reply := run.engine.answer(self._hook, allow, reason)):
            raise UserError(f"inview could not word the answer. Give it with `inview attach {run.agent.name}`.")
        run.pause.on_reply()
        return self._request.answer(reply)
