"""Shows a notice on the owner's desktop, and says so only if it can be seen there."""

import html
import os
import plistlib
import shutil
import subprocess
import sys
from xml.parsers.expat import ExpatError

from .notices import Notice

NO_DESKTOP = "INVIEW_NO_DESKTOP"
NOT_LOGGED_IN = "you are not logged in at a desktop"
NOT_ANSWERED = (
    "nobody answered its alert. For banners instead, allow Script Editor under System Settings, Notifications"
)

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY")
_SESSION_VARIABLES = (*_DISPLAYS, "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS")
_TIMEOUT, _ALERT_SECONDS = 5, 20
_BANNER = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
_ALERT = (
    "on run argv\nactivate\n"
    f"return gave up of (display alert (item 1 of argv) message (item 2 of argv) giving up after {_ALERT_SECONDS})\n"
    "end run"
)
# macOS files osascript's banners under Script Editor. These bits of its flags allow them, and give them a style.
_SCRIPT_EDITOR, _ALLOWED, _STYLES = "com.apple.ScriptEditor2", 1 << 25, 1 << 3 | 1 << 4


def may_exist() -> bool:
    """Whether there is a desktop now, or may be one when the owner logs in. This runs no program."""
    if os.environ.get(NO_DESKTOP):
        return False
    if sys.platform == "darwin":
        return bool(shutil.which("osascript"))
    can_learn_of_one = os.environ.get("XDG_RUNTIME_DIR") and shutil.which("systemctl")
    return bool(shutil.which("notify-send") and (any(map(os.environ.get, _DISPLAYS)) or can_learn_of_one))


def is_logged_in() -> bool:
    return sys.platform == "darwin" or _session_environment() is not None


def show(notice: Notice) -> str | None:
    """Returns why that failed, or None."""
    program, run = ("osascript", _show_on_mac) if sys.platform == "darwin" else ("notify-send", _show_on_linux)
    try:
        return run(notice)
    except (OSError, subprocess.SubprocessError):
        return f"{program} could not show it"


def _run(command: list[str], env: dict[str, str] | None = None, timeout: float = 2 * _TIMEOUT) -> str:
    return subprocess.run(command, env=env, capture_output=True, check=True, timeout=timeout, errors="replace").stdout


def _session_environment() -> dict[str, str] | None:
    """A service that started at boot has no display. A desktop gives its own to systemd when the owner logs in."""
    if any(map(os.environ.get, _DISPLAYS)):
        return dict(os.environ)
    try:
        lines = _run(["systemctl", "--user", "show-environment"], timeout=_TIMEOUT).splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    pairs = (line.partition("=") for line in lines)
    # A value with special characters is printed in shell quotes, and notify-send does better without it.
    session = {name: value for name, _, value in pairs if name in _SESSION_VARIABLES and not value.startswith("$'")}
    return os.environ | session if any(map(session.get, _DISPLAYS)) else None


def _show_on_linux(notice: Notice) -> str | None:
    if (env := _session_environment()) is None:
        return NOT_LOGGED_IN
    # notify-send expands backslashes in the body, and the desktop then reads it as markup.
    body = html.escape(notice.body, quote=False).replace("\\", "\\\\")
    urgency = "critical" if notice.urgent else "normal"  # A critical one stays up until the owner is back.
    _run(["notify-send", "--app-name=inview", f"--urgency={urgency}", "--", notice.title, body], env)
    return None


def _show_on_mac(notice: Notice) -> str | None:
    """osascript exits with 0 for a banner that macOS hides. An alert needs no permission, and tells of its answer."""
    _run(["osascript", "-e", _BANNER, notice.title, notice.body])  # It also puts Script Editor in the settings' list.
    if _banners_are_allowed():
        return None
    gave_up = _run(["osascript", "-e", _ALERT, notice.title, notice.body], timeout=_ALERT_SECONDS + _TIMEOUT)
    return None if gave_up.strip() == "false" else NOT_ANSWERED


def _banners_are_allowed() -> bool:
    """Apple does not document this file, so whatever cannot be read counts as no."""
    try:
        with open(os.path.expanduser("~/Library/Preferences/com.apple.ncprefs.plist"), "rb") as file:
            apps = plistlib.load(file)["apps"]
        flags = next((app["flags"] for app in apps if app.get("bundle-id") == _SCRIPT_EDITOR), 0)
        return bool(flags & _ALLOWED and flags & _STYLES)
    except (OSError, ValueError, ExpatError, LookupError, TypeError, AttributeError):
        return False
