"""The owner's inbox: mail and task reports, each of which is `queued` until the owner has read it."""

from ...config.errors import UserError
from ...config.names import OWNER
from .mail_store import MailStore

MAX_UNREAD = 1000  # from one agent. Reports are always taken, since each task has only one.


def add_mail(mail: MailStore, key: str, sender: str, text: str) -> int:
    if mail.unread_from(sender) >= MAX_UNREAD:
        raise UserError(f"The owner has not read {MAX_UNREAD:,} of your messages, which is the limit. Send no more.")
    return mail.add(key, "mail", sender, OWNER, text)


def add_report(mail: MailStore, task: int, sender: str, text: str) -> None:
    mail.add(f"report:{task}", "report", sender, OWNER, text)
