"""Words what Claude Code's permission hook asks. The same hook announces its questions and its plans."""

from ..common.asking import asked_for, asked_questions
from ..decoding import Payload, decode
from ..facts import Asked, Call, Setup


class _Input(Payload, frozen=True):
    plan: str = ""


def asked(call: Call, setup: Setup) -> Asked:
    """A question or a plan needs a choice that allow and deny do not make, and the engine ignores a bare allow."""
    if call.name == "AskUserQuestion":
        return asked_questions(call.input, setup.report)
    if call.name == "ExitPlanMode":
        return Asked("asks you to approve a plan", decode(call.input, _Input, setup.report).plan)
    return asked_for(call, answerable=True, is_mcp=call.name.startswith("mcp__"))
