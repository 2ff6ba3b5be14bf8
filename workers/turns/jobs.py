"""Says what work a prompt or some mail gives an agent. Pure."""

from collections.abc import Sequence

from ...config.names import INVIEW, OWNER, title
from ...config.text import one_line
from ...supervisor.bus.messages import Letter
from ..mail import wording
from ..mail.delivery import WAKE_LINE
from .records import Work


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
    return Work(job=job, for_owner=bool(owners), mail=tuple(letter.id for letter in owners))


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
    return Work(
        job=more.job if is_outranked else work.job or more.job,
        for_owner=work.for_owner or more.for_owner,
        mail=tuple(dict.fromkeys((*work.mail, *more.mail))),
        tasks=tuple(dict.fromkeys((*work.tasks, *more.tasks))),
        assigned=tuple(dict.fromkeys((*work.assigned, *more.assigned))),
        replies=(*work.replies, *more.replies),
    )
