"""What Qwen Code's dialogs ask, and which of them may wait for `inview answer`."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from ..common.asking import asked_for, asked_questions, quoted
from ..facts import Asked, Call, Event, Hook

LONGEST_HOOK_WAIT = 60.0  # Whatever their own timeouts, the engine then drops the replies of all an event's hooks.
LONGEST_HOLD = LONGEST_HOOK_WAIT - 5
_PROPOSALS = {
    "exit_plan_mode": ("asks you to approve a plan", "plan"),
    "propose_goal": ("asks you to approve a goal", "objective"),
}


def _asked(call: Call, report: Callable[[str], object]) -> Asked:
    """The engine takes no hook's `allow` for a question or a proposal."""
    fields = dict(call.input) if isinstance(call.input, dict) else {}
    if call.name == "ask_user_question":
        return asked_questions(fields, report)
    if call.name in _PROPOSALS:
        action, main = _PROPOSALS[call.name]
        return Asked(action, quoted(str(fields.pop(main, "")), fields))
    return replace(asked_for(call, answerable=True, is_mcp=call.name.startswith("mcp__")), longest_hold=LONGEST_HOLD)


class _Request(NamedTuple):
    at: float
    agent: str | None
    hook: Hook


class Dialogs:
    """The hook comes after the engine's rules, but two things can still settle its request with no dialog.

    One is a hook of the owner's. The other is a background subagent's being unable to ask. Such a request is not held,
    and counts only once a `Notification` says that its dialog is open.
    """

    def __init__(self, owner_has_hook: Callable[[], bool], report: Callable[[str], object]) -> None:
        self._owner_has_hook, self._report = owner_has_hook, report
        self._foreground: set[str] = set()  # the calls that are running a subagent which can ask
        self._unconfirmed: deque[_Request] = deque(maxlen=50)

    def on_hook(self, hook: Hook, agent: str | None, at: float) -> Hook:
        if hook.event is Event.DIALOG:
            return self._on_request(hook, hook.call, agent, at) if hook.call else self._on_notification(hook, agent, at)
        if hook.call and hook.call.name == "agent":
            self._follow_subagent(hook.event, hook.call, agent)
        return hook

    def _on_request(self, hook: Hook, call: Call, agent: str | None, at: float) -> Hook:
        asked = _asked(call, self._report)
        if self._can_ask(agent) and not self._owner_has_hook():
            return replace(hook, asked=asked)
        self._unconfirmed.append(_Request(at, agent, replace(hook, asked=replace(asked, answerable=False))))
        return replace(hook, event=Event.OTHER)

    def _on_notification(self, hook: Hook, agent: str | None, at: float) -> Hook:
        """The engine does not wait for this hook, so the next request may have overtaken it."""
        earlier = [request for request in self._unconfirmed if request.agent == agent and request.at < at]
        for request in earlier:
            self._unconfirmed.remove(request)
        return replace(earlier[-1].hook, name=hook.name) if earlier else hook

    def _follow_subagent(self, event: Event, call: Call, agent: str | None) -> None:
        is_foreground = isinstance(call.input, dict) and call.input.get("run_in_background") is False
        if event is Event.BEFORE_TOOL and is_foreground and self._can_ask(agent):
            self._foreground.add(call.key)
        else:
            self._foreground.discard(call.key)

    def _can_ask(self, agent: str | None) -> bool:
        """A subagent's id ends in the id of the call that started it."""
        return agent is None or any(agent.endswith(f"-{key}") for key in self._foreground)
