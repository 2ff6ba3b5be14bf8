"""The `$INVIEW_HOOK` contract."""

from typing import Any

from msgspec.structs import replace

from ..common import standard_hooks
from ..facts import Access, Call, Hook, Json
from ..interface import HookDialect


class ContractPayload(standard_hooks.StandardPayload, frozen=True):
    background_tasks: Any = None


class ContractDialect(HookDialect[ContractPayload]):
    payload_type = ContractPayload
    mcp_rule = standard_hooks.MCP_RULE

    def parse(self, payload: ContractPayload, label: str) -> Hook:
        hook = standard_hooks.parse(payload, label, needs_tool=False)  # The contract requires only the event's name.
        return replace(hook, background=bool(payload.background_tasks))

    def access(self, call: Call) -> Access:
        return standard_hooks.access(call)

    def refusal(self, reason: str) -> Json:
        return standard_hooks.refusal(reason)

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        return standard_hooks.context_reply(hook, text, shown)
