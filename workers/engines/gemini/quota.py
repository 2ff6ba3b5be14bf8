"""When a usage limit ends. Only Gemini CLI's dialog tells, and the error is recorded after that has closed."""

import re
from datetime import datetime, timedelta

_RESET_TIME = re.compile(r"Access resets at (\d+):(\d\d)\s([AP])M")


class QuotaReset:
    def __init__(self) -> None:
        self._at: float | None = None

    def on_dialog(self, text: str) -> float | None:
        """Returns the reset time, if the dialog names one."""
        self._at = _named_time(text)
        return self._at

    def after(self, moment: float) -> float | None:
        """The reset time that the last dialog named, unless it had passed by this moment."""
        return self._at if self._at and self._at > moment else None


def _named_time(dialog: str) -> float | None:
    """The end of the minute that the dialog names, when the local clock next shows it."""
    if not (named := _RESET_TIME.search(dialog)):
        return None
    hour = int(named[1]) % 12 + (12 if named[3] == "P" else 0)
    now = datetime.now()
    then = now.replace(hour=hour, minute=int(named[2]), second=59, microsecond=0)
    if then < now - timedelta(minutes=5):  # A time that passed just now does not mean tomorrow.
        then += timedelta(days=1)
    return then.timestamp()
