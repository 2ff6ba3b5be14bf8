"""Says what work a prompt or some mail gives an agent. Pure."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...config.names import INVIEW, OWNER, title
from ...config.text import one_line
from ...supervisor.bus.messages import Letter
from ..engines.facts import Call
from ..mail import wording
from ..mail.delivery import WAKE_LINE
from .records import Acts, Work

_INVIEWS_TOOL = re.compile(r"(mcp_+)?inview[-_]")  # Each engine joins the server's name to the tool's in its own way.


def line(text: str) -> str | None:
    return one_line(text.lstrip()) or None


def is_inviews(prompt: str) -> bool:
    """Whether a prompt is the wake line, or mail that the engine has fed back to itself."""
    return WAKE_LINE in prompt or f"[{wording.HEADING_START} " in prompt


def work_of(letters: Sequence[Letter]) -> Work:
    """Of several letters, the owner's first names the job. Being told to carry on is no new job."""
    new = [letter for letter in letters if letter.kind != "carry_on"]
    owners = [letter for letter in new if letter.sender == OWNER]
    job = next((_job(letter) for letter in (*owners, *new)), None)
    tasks = tuple(letter.task for letter in owners if letter.task is not None)
    given = tasks if len(tasks) == len(owners) else ()
    return Work(job=job, for_owner=bool(owners), mail=tuple(letter.id for letter in owners), given=given)


def _job(letter: Letter) -> str | None:
    if letter.task is not None:  # Its first paragraph only says how to report.
        _, _, task = letter.text.partition("\n\n")
        return line(f"Task {letter.task}: {task}")
    if letter.sender in (OWNER, INVIEW):
        return line(letter.text)
    return line(f"From {title(letter.sender)}: {letter.text.lstrip()}")


def joined(work: Work, more: Work) -> Work:
    """The job stays, unless the owner's work joins a teammate's."""
    is_outranked = more.for_owner and more.job and not work.for_owner
    is_only_tasks = all(one.given for one in (work, more) if one.for_owner)
    return Work(
        job=more.job if is_outranked else work.job or more.job,
        for_owner=work.for_owner or more.for_owner,
        mail=tuple(dict.fromkeys((*work.mail, *more.mail))),
        given=(*work.given, *more.given) if is_only_tasks else (),
        acts=work.acts,
        last_acts=Acts() if more.for_owner else work.last_acts,
    )


def after_acts(work: Work, acts: Acts) -> Work:
    return replace(work, acts=work.acts.followed_by(acts), last_acts=work.last_acts.followed_by(acts))


def after_tool(work: Work, call: Call | None) -> Work:
    """Writing to a teammate or looking at the tasks is no further work."""
    return work if call and _INVIEWS_TOOL.match(call.name) else replace(work, last_acts=Acts())
