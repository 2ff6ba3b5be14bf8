"""Hands a notice to the desktop or to Apprise, as plain text.

A failure is given in words of our own, because Apprise's quote hosts, users and tokens.
"""

import logging
import re
import warnings
from typing import TYPE_CHECKING

from ..process.preload import load_modules
from . import desktop, mac_proxies
from .destinations import DESKTOP
from .notices import Notice

if TYPE_CHECKING:
    from apprise import NotifyBase

SEND_TIMEOUT = 30
NOT_UNDERSTOOD = "Apprise does not understand this URL, or its service needs a package that is not installed"

_LOADED_ON_FIRST_USE = (
    "concurrent.futures.thread",
    "email.generator",
    "email.policy",
    "idna.uts46data",
    "jwt",
    "netrc",
    "pwd",
)
# These are Apprise's module names. The first set has no mentions, and the second renders Markdown even in plain text.
_VERBATIM = {"custom_json", "custom_form", "custom_xml", "email", "ntfy"}
_RENDER_MARKDOWN = {"discord", "fluxer", "guilded", "mattermost", "revolt", "zulip"}
_MENTION = re.compile(r"(?<![^\W_])@|@(?=everyone|here)")
_MARKDOWN = re.compile(r"[\\`*_~|\[\]<>#]")


def carry(url: str, notice: Notice) -> str | None:
    """Send the notice. Returns why that failed, or None."""
    return desktop.show(notice) if url == DESKTOP else _to_apprise(url, notice)


def load_apprise() -> None:
    """Load all that a message to any service needs."""
    _service("json://localhost")
    load_modules(_LOADED_ON_FIRST_USE)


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

    mac_proxies.put_in_environment()
    if (service := _service(url)) is None:
        return NOT_UNDERSTOOD
    if not re.search(r"[?&]rto=", url):  # After Apprise's own 4 s, a slow service would be sent the message again.
        service.socket_read_timeout = SEND_TIMEOUT
    has_limit = service.body_maxlen < apprise.NotifyBase.body_maxlen
    if has_limit and service.overflow_mode == apprise.OverflowMode.UPSTREAM and not re.search(r"[?&]overflow=", url):
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # The service would refuse a longer message at every try.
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
