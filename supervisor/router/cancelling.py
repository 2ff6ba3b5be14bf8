"""`inview mail --cancel`: what it does to a message in each state, and what the owner is told."""

from ...config.errors import UserError
from ...config.names import OWNER, title
from ...config.team import Team
from ..bus.messages import TakenBack
from .hold_rules import agent_of
from .mail_store import MailStore, is_open
from .members import Members
from .tasks import TaskStore


def cancel_mail(number: int, team: Team, mail: MailStore, tasks: TaskStore, members: Members) -> TakenBack:
    if not (row := mail.by_id(number)):
        raise UserError(f"There is no mail {number}.")
    if row["holder"] == OWNER:
        raise UserError(f"Mail {number} is for you, so there is nothing to take back. `inview inbox` shows it.")
    in_time, task = not row["claimed"], row["task"]
    to_stop = f" To have work on its task stopped: `inview task rm {task}`" if task else ""
    if row["delivered_at"] is not None:
        holder = title(agent_of(row["holder"]))
        return TakenBack(False, f"Too late: mail {number} has been delivered to {holder}.{to_stop}")
    if in_time:
        text = f"Mail {number} is cancelled. No agent had been handed it."
    else:
        text = f"Too late: mail {number} has been handed to an engine, whose model may have read it."
        text += f" It will not be handed over again.{to_stop}"
    if not is_open(row):
        return TakenBack(in_time, text)
    mail.cancel(row, "the owner took it back" + ("" if in_time else " after an engine had been handed it"))
    if task and in_time:
        tasks.follow_mail(task, None)
        text += f" Task {task} is unassigned."
    if sender := members.sender(team, row):
        read = "" if in_time else ", though it may have been read"
        mail.notify(sender, f"The owner has cancelled your mail {number} to {title(row['recipient'])}{read}.")
    return TakenBack(in_time, text, (sender,) if sender else ())
