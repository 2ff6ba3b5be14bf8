"""The `$INVIEW_HOOK` contract."""

from typing import Any

from msgspec.structs import replace

from ..common import asking, standard_hooks
from ..facts import Access, Asked, Call, Event, Hook, Json
from ..interface import HookDialect


class ContractPayload(standard_hooks.StandardPayload, frozen=True):
    background_tasks: Any = None
    waits_for_answer: Any = None  # A program that does not say so may be unable to wait for the owner.
    shows_dialog: Any = None


def _asked(hook: Hook, payload: ContractPayload) -> Asked | None:
    if hook.event is not Event.DIALOG or hook.name != "PermissionRequest" or not hook.call:
        return None
    asked = asking.asked_for(hook.call, payload.waits_for_answer is True, is_mcp=hook.call.name.startswith("mcp__"))
    return replace(asked, hides_dialog=payload.shows_dialog is not True)


class ContractDialect(HookDialect[ContractPayload]):
    payload_type = ContractPayload
    mcp_rule = standard_hooks.MCP_RULE

    def parse(self, payload: ContractPayload, label: str) -> Hook:
        hook = standard_hooks.parse(payload, label, needs_tool=False)  # The contract requires only the event's name.
        return replace(hook, background=bool(payload.background_tasks), asked=_asked(hook, payload))

    def access(self, call: Call) -> Access:
        return standard_hooks.access(call)

    def refusal(self, reason: str) -> Json:
        return standard_hooks.refusal(reason)

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json:
        return asking.standard_answer(allow, reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        return standard_hooks.context_reply(hook, text, shown)
