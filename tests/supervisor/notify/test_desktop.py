"""The desktop, with scripts in place of notify-send, systemctl and osascript. macOS is stubbed."""

import json
import os
import plistlib
import sys

import pytest

from inview.supervisor.notify import desktop
from inview.supervisor.notify.destinations import destinations
from inview.supervisor.notify.notices import Notice
from support.crew import fake, until

NOTICE = Notice("Title", "<b>a</b> \\074", urgent=True)


class Programs:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("notify-send", "systemctl", "osascript"):
            self.answer(name, "")
            (folder / name).write_text(
                f"#!{sys.executable} -IS\nimport json, os, sys\n"
                "print(open(sys.argv[0] + '.answer').read())\n"
                "print(json.dumps([os.environ.get('DISPLAY'), *sys.argv[1:]]), file=open(sys.argv[0] + '.calls', 'a'))"
            )
            (folder / name).chmod(0o755)

    def answer(self, name, text):
        (self.folder / f"{name}.answer").write_text(text)

    def calls(self, name):
        """Each is its DISPLAY, and then its arguments."""
        path = self.folder / f"{name}.calls"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("INVIEW_NO_DESKTOP", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    return Programs(tmp_path / "bin")


def test_the_desktop_is_used_where_there_is_one_unless_it_is_turned_off(programs, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert destinations([], on_desktop=True) == []
    monkeypatch.setenv("DISPLAY", ":99")
    assert [to.name for to in destinations([], on_desktop=True)] == ["desktop"]
    assert destinations([], on_desktop=False) == []
    assert desktop.show(NOTICE) is None
    assert programs.calls("notify-send")[0][-4:] == [
        "--urgency=critical",
        "--",
        "Title",
        "&lt;b&gt;a&lt;/b&gt; \\\\074",
    ]
    monkeypatch.setenv("INVIEW_NO_DESKTOP", "1")
    assert destinations([], on_desktop=True) == []


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
def test_a_team_that_started_at_boot_reaches_the_desktop_once_the_owner_logs_in(crew, programs, tmp_path):
    crew.env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    crew.write({"kelly": fake("--do", "hooks off")}, watchdog={"grace": 1})
    assert "no way to reach you" in crew.cli("up", "--detach")
    until(lambda: len(programs.calls("systemctl")) >= 2)  # `up` has asked, and so has the first try.
    programs.answer("systemctl", "LANG=C\nDISPLAY=:7\n")
    display, *arguments = until(lambda: programs.calls("notify-send"))[0]
    assert (display, arguments[-2]) == (":7", "Needs you in team: Kelly (out of sight)")
    until(lambda: crew.history("notified"))
    assert not crew.history("notify_failed")


@pytest.mark.parametrize("flags", [None, "damaged", 1 << 3, 1 << 25])
def test_a_banner_that_macos_may_hide_counts_only_once_an_alert_is_answered(programs, monkeypatch, tmp_path, flags):
    on_a_mac(monkeypatch, tmp_path, flags)
    for answer, outcome in (("", desktop.NOT_ANSWERED), ("true", desktop.NOT_ANSWERED), ("false", None)):
        programs.answer("osascript", answer)
        assert desktop.show(NOTICE) == outcome
    assert "display alert" in programs.calls("osascript")[-1][2]


def test_a_banner_that_macos_allows_needs_no_alert(programs, monkeypatch, tmp_path):
    on_a_mac(monkeypatch, tmp_path, 1 << 25 | 1 << 3)
    assert desktop.show(NOTICE) is None
    ((_, _, script, *texts),) = programs.calls("osascript")
    assert "display notification" in script
    assert texts == [NOTICE.title, NOTICE.body]


def on_a_mac(monkeypatch, home, flags):
    monkeypatch.setattr(sys, "platform", "darwin")
    path = home / "Library/Preferences/com.apple.ncprefs.plist"
    path.parent.mkdir(parents=True)
    if flags == "damaged":
        path.write_bytes(b"<?xml version")
    elif flags:
        apps = [{"bundle-id": "other", "flags": -1}, {"bundle-id": "com.apple.ScriptEditor2", "flags": flags}]
        path.write_bytes(plistlib.dumps({"apps": apps}, fmt=plistlib.FMT_BINARY))
