"""Hands a notice to the desktop or to Apprise, as plain text.

A failure is given in words of our own, because Apprise's quote hosts, users and tokens.
"""

import html
import logging
import re
import subprocess
import sys
import warnings
from typing import TYPE_CHECKING

from .destinations import DESKTOP
from .notices import Notice

if TYPE_CHECKING:
    from apprise import NotifyBase

NOT_UNDERSTOOD = "Apprise does not understand this URL, or its service needs a package that is not installed"

_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
# These are Apprise's module names. The first set has no mentions, and the second renders Markdown even in plain text.
_VERBATIM = {"custom_json", "custom_form", "custom_xml", "email", "ntfy"}
_RENDER_MARKDOWN = {"discord", "fluxer", "guilded", "mattermost", "revolt", "zulip"}
_MENTION = re.compile(r"(?<![^\W_])@|@(?=everyone|here)")
_MARKDOWN = re.compile(r"[\\`*_~|\[\]<>#]")


def carry(url: str, notice: Notice) -> str | None:
    """Send the notice. Returns why that failed, or None."""
    return _to_desktop(notice) if url == DESKTOP else _to_apprise(url, notice)


def desktop_command(notice: Notice, platform: str) -> list[str]:
    if platform == "darwin":
        return ["osascript", "-e", _APPLESCRIPT, notice.title, notice.body]
    # notify-send expands backslashes in the body, and the desktop then reads it as markup.
    body = html.escape(notice.body, quote=False).replace("\\", "\\\\")
    urgency = "critical" if notice.urgent else "normal"  # A critical one stays up until the owner is back.
    return ["notify-send", "--app-name=inview", f"--urgency={urgency}", "--", notice.title, body]


def _to_desktop(notice: Notice) -> str | None:
    command = desktop_command(notice, sys.platform)
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return f"{command[0]} could not show it"
    return None


def _service(url: str) -> "NotifyBase | None":
    import apprise

    logging.getLogger("apprise").propagate = False
    with warnings.catch_warnings(action="ignore"):  # It loads every service's module, deprecated imports and all.
        return apprise.Apprise.instantiate(url)


def url_problem(url: str) -> str | None:
    """What is wrong with a URL, as far as can be seen without sending anything."""
    return None if url == DESKTOP or _service(url) is not None else NOT_UNDERSTOOD


def _plain(text: str, module: str) -> str:
    if module in _VERBATIM:
        return text
    text = _MENTION.sub("@\N{ZERO WIDTH SPACE}", text)
    return _MARKDOWN.sub(r"\\\g<0>", text) if module in _RENDER_MARKDOWN else text


def _to_apprise(url: str, notice: Notice) -> str | None:
    import apprise

    if (service := _service(url)) is None:
        return NOT_UNDERSTOOD
    module = type(service).__module__.split(".")[2]
    result = apprise.Apprise(service).notify(
        title=_plain(notice.title, module),
        body=_plain(notice.body, module),
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=apprise.NotifyType.WARNING if notice.urgent else apprise.NotifyType.SUCCESS,
    )
    if result:
        return None
    # Apprise gives the reason for a failure only in its log.
    said = " ".join(entry.message for entry in result.logs())
    if status := re.search(r"error=([1-5]\d\d)\b", said):
        return f"the service answered HTTP {status[1]}"
    return "the service could not be reached" if "connection" in said.lower() else "the service did not take it"
