"""The limit on the size of mail. Senders check it too, since a much larger text would not even reach the router."""

from ...config.errors import UserError
from .messages import MAX_MAIL_BYTES


def check_mail_size(text: str | bytes) -> None:
    if len(text if isinstance(text, bytes) else text.encode(errors="replace")) > MAX_MAIL_BYTES:
        raise UserError("The text is too large, over the limit of 1 MB. Put it in a file, and send the file's path.")
