"""Carries out the agent's own tools. They come over its hook socket, so the sender is whose socket it is."""

import secrets
from collections.abc import Sequence
from typing import Any

import msgspec

from ...config.errors import UserError
from ...config.names import fold, title
from ...supervisor.bus import messages as m
from ...supervisor.bus.requests import PendingRequests
from ..bridges.hooks.replies import Replies
from ..bridges.hooks.server import HookRequest
from ..engines.base import decode_json
from ..state.run import Run

ROUTER_TIMEOUT = 10.0
_NO_ROUTER = "inview's router is not answering. Try again in a moment."


class TeamTools:
    def __init__(self, run: Run, errands: PendingRequests, replies: Replies) -> None:
        self._run, self._errands, self._replies = run, errands, replies

    def call(self, request: HookRequest) -> None:
        def done(reply: m.Message | None) -> None:
            match reply:
                case m.Accepted(number, to, state, why):
                    request.answer({"text": f"Mail {number} to {title(to)} is {state}: {why}."})
                case m.Done(text):
                    request.answer({"text": text})
                case _:
                    request.answer({"error": reply.text if isinstance(reply, m.Refused) else _NO_ROUTER})

        def hand_over(mail: Sequence[m.Letter]) -> bool:
            text = self._replies.wording(mail) if mail else None
            return request.answer({"text": text or "You have no mail that can be delivered now."}) and bool(text)

        try:
            call = decode_json(request.body)
            if call["name"] == "read_inbox":
                self._run.courier.claim(hand_over) if self._run.wants_mail else hand_over(())
            else:
                self._errands.ask("router", self._message(call["name"], call["arguments"]), done, ROUTER_TIMEOUT)
        except (ValueError, LookupError, TypeError, OverflowError, UserError) as error:
            request.answer({"error": f"inview cannot do that: {error}"})

    def _message(self, name: str, arguments: dict[str, Any]) -> m.Message:
        key = secrets.token_hex(12)
        match name:
            case "send_mail":
                # An answer counts as a hop whichever tool it is sent with.
                answered = self._run.courier.last_from.get(fold(str(arguments["to"])))
                kind, fields = m.Send, {"to": arguments["to"], "text": arguments["text"], "reply_to": answered}
            case "reply":
                kind, fields = m.Send, {"to": "", "text": arguments["text"], "reply_to": arguments["id"]}
            case "list_team":
                return m.ListTeam()
            case _:
                kind, fields = m.TaskOrder, arguments | {"action": name.removeprefix("task_")}
        message = msgspec.convert(fields | {"key": key}, kind)
        if len(msgspec.msgpack.encode(message)) > m.MAX_MAIL_BYTES + 1024:
            raise UserError("the text is larger than the limit of 1 MB. Put it in a file, and send the file's path.")
        return message
