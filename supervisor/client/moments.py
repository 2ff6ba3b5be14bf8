"""Reads the ways in which the owner may name a moment in the past, as `--since` takes them. Pure."""

import re
from datetime import datetime, time, timedelta

from ...config.document import seconds

_DAYS_BACK = {"today": 0, "yesterday": 1}
_DAYS_IN = {"d": 1, "w": 7}


def moment(text: str, now: float) -> float:
    """In seconds since the epoch. Dates and times of day are local. Raises ValueError."""
    try:
        found = _moment(text.strip().lower(), datetime.fromtimestamp(now))
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text!r} is not a time. Write it as 8h, 2d, today, yesterday, 09:00 or 2027-01-31."
        ) from None
    if found > now + 1:
        raise ValueError(f"{text!r} is in the future.")
    return max(found, 0)


def _moment(text: str, now: datetime) -> float:
    if text in _DAYS_BACK:
        return datetime.combine(now.date() - timedelta(_DAYS_BACK[text]), time()).timestamp()
    if match := re.fullmatch(r"([0-9]+) *([dw])", text):
        return (now - timedelta(int(match[1]) * _DAYS_IN[match[2]])).timestamp()
    if match := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?", text):
        today = datetime.combine(now.date(), time(int(match[1]), int(match[2]), int(match[3] or 0)))
        return (today if today <= now else today - timedelta(1)).timestamp()
    if "-" in text:
        return datetime.fromisoformat(text.upper()).timestamp()
    return now.timestamp() - seconds(text)
