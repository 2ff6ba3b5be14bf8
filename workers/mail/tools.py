"""Carries out the agent's mail and task tools, which `workers/mcp_server.py` passes on.

They come over the agent's own socket, so the sender is always known.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from ...config.errors import UserError
from ...config.names import title
from ...supervisor.bus import messages as m
from ...supervisor.bus.mail_size import check_mail_size
from ...supervisor.bus.requests import PendingRequests
from .events import ReplyAwaited
from .runner import DeliveryRunner

ROUTER_TIMEOUT = 10.0
_NO_ROUTER = "inview's router is not answering. Try again in a moment."

Respond = Callable[[dict[str, str]], bool]  # It returns whether the caller was still there to take the answer.
OnUsed = Callable[[m.Message, m.Message | None], None]  # It is given each request, and the router's reply.


class _ToolCall(msgspec.Struct):
    name: str
    arguments: dict[str, Any] = {}


class TeamTools:
    def __init__(self, mail: DeliveryRunner, requests: PendingRequests, on_used: OnUsed) -> None:
        self._mail, self._requests, self._on_used = mail, requests, on_used

    def call(self, body: bytes, answer: Respond, wants_mail: bool) -> None:
        try:
            call = msgspec.json.decode(body, type=_ToolCall)
            if call.name == "read_inbox":
                self._read_inbox(answer, wants_mail)
            else:
                self._ask(self._message(call.name, call.arguments), answer)
        except (ValueError, LookupError, OverflowError, RecursionError, UserError) as error:
            answer({"error": f"inview cannot do that: {error}"})

    def _ask(self, message: m.Message, answer: Respond) -> None:
        def on_reply(reply: m.Message | None) -> None:
            self._on_used(message, reply)
            answer(_result(reply))

        self._requests.ask("router", message, on_reply, ROUTER_TIMEOUT)

    def _read_inbox(self, answer: Respond, wants_mail: bool) -> None:
        def receive(letters: Sequence[m.Letter]) -> bool:
            text = self._mail.text_for_reply(letters) if letters else None
            return answer({"text": text or "You have no mail that can be delivered now."}) and bool(text)

        if wants_mail:
            self._mail.handle(ReplyAwaited(receive, by_tool=True))
        else:
            receive(())

    def _message(self, name: str, arguments: dict[str, Any]) -> m.Message:
        match name:
            case "send_mail":
                # An answer counts as a hop whichever tool it is sent with.
                answered = self._mail.delivery.last_from(str(arguments["to"]))
                kind, fields = m.Send, {"to": arguments["to"], "text": arguments["text"], "reply_to": answered}
            case "reply":
                kind, fields = m.Send, {"to": "", "text": arguments["text"], "reply_to": arguments["id"]}
            case "list_team":
                return m.ListTeam()
            case _:
                kind, fields = m.TaskOrder, arguments | {"action": name.removeprefix("task_")}
        message = msgspec.convert(fields | {"key": secrets.token_hex(12)}, kind)
        check_mail_size(message.text)
        return message


def _result(reply: m.Message | None) -> dict[str, str]:
    match reply:
        case m.Accepted(number, to, state, why):
            return {"text": f"Mail {number} to {title(to)} is {state}: {why}."}
        case m.Done(text):
            return {"text": text}
        case m.Refused(text):
            return {"error": text}
    return {"error": _NO_ROUTER}
