"""Words what Claude Code's permission hook asks. The same hook announces its questions and its plans."""

from ..common.asking import asked_for
from ..decoding import Payload, decode
from ..facts import Asked, Call, Setup


class _Option(Payload, frozen=True):
    label: str = ""


class _Question(Payload, frozen=True):
    question: str = ""
    options: tuple[_Option, ...] = ()


class _Input(Payload, frozen=True):
    questions: tuple[_Question, ...] = ()
    plan: str = ""


def asked(call: Call, setup: Setup) -> Asked:
    """A question or a plan needs a choice that allow and deny do not make, and the engine ignores a bare allow."""
    if call.name == "AskUserQuestion":
        questions = decode(call.input, _Input, setup.report).questions
        lines = (line for one in questions for line in (one.question, *(f"- {option.label}" for option in one.options)))
        return Asked("asks a question", "\n".join(lines))
    if call.name == "ExitPlanMode":
        return Asked("asks you to approve a plan", decode(call.input, _Input, setup.report).plan)
    return asked_for(call, answerable=True, is_mcp=call.name.startswith("mcp__"))
