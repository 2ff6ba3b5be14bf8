"""Claude Code: its screen and its key bindings."""

import json

import pytest

from inview.workers.engines.facts import (
    ScreenState,
)
from inview.workers.terminal.emulator import Terminal
from support.claude import RECORDINGS, write

SCREENS = json.loads((RECORDINGS / "screens.json").read_text())


@pytest.mark.parametrize(
    ("name", "look"),
    {
        "empty": ScreenState("idle", ""),
        "placeholder": ScreenState("idle", ""),
        "background shell": ScreenState("idle", ""),
        "idle with no status": ScreenState("idle", ""),
        "wake line": ScreenState("idle", "Act on the inview mail attached to this message."),
        "draft after ctrl-a": ScreenState("idle", "half a line"),
        "draft of blanks": ScreenState("idle", " "),
        "shell mode": ScreenState("idle"),
        "history search": ScreenState("idle"),
        "transcript view": ScreenState("idle"),
        "model picker": ScreenState("idle"),
        "footer selected": ScreenState("idle"),
        "subagent view": ScreenState("idle"),
        "slow model": ScreenState("working", ""),
        "waiting for subagent": ScreenState("working", ""),
        "working with no status": ScreenState("working", ""),
        "owner command": ScreenState("working", "", owner_command=True),
        "trust": ScreenState("blocked", dialog="a trust dialog"),
        "api key": ScreenState("blocked", dialog="an API key dialog"),
        "permission": ScreenState("blocked", dialog="a permission prompt"),
        "permission with no status": ScreenState("blocked", dialog="a permission prompt"),
    }.items(),
)
def test_screens(make, name, look):
    screen, terminal = SCREENS[name], Terminal(lambda _: None)
    column, row = screen["cursor"]
    status = f"\x1b]7501;{screen['status']}\x1b\\" if screen["status"] else ""
    rows = "\r\n".join(screen["rows"])
    terminal.feed(f"{status}\x1b]0;{screen['title']}\x07{rows}\x1b[{row + 1};{column + 1}H".encode())
    assert make().read_screen(terminal) == look


def drawn(rows, cursor, state="idle"):
    terminal = Terminal(lambda _: None)
    text = "\r\n".join(rows)
    terminal.feed(f"\x1b]7501;state={state}\x1b\\{text}\x1b[{cursor[1] + 1};{cursor[0] + 1}H".encode())
    return terminal


@pytest.mark.parametrize(
    ("rows", "cursor", "box"),
    [
        (["manual mode on", "$"], (1, 1), ""),
        (["manual mode on", "$\xa0 half a", "line"], (3, 1), "half a line"),
        (["manual mode on", "$\xa0"], (3, 1), " "),
        (["manual mode on", "$"], (0, 2), " "),
        (["manual mode on", "$", "x"], (1, 1), "x"),
        (["search prompts: manual mode on", "$"], (1, 1), None),
        (["you: /model", "Select with numbers [1-5]. Then Enter to submit or Escape to cancel:"], (69, 1), None),
    ],
)
def test_the_box_in_screen_reader_mode(make, rows, cursor, box):
    assert make().read_screen(drawn(rows, cursor)).box == box


@pytest.mark.parametrize(("entry", "owners"), [("!  sleep 4", True), ("you: Work.", False)])
def test_the_owners_command_in_screen_reader_mode(make, entry, owners):
    terminal = drawn(["!  earlier", entry, "Running…", "manual mode on", "$"], (1, 4), "working")
    assert make().read_screen(terminal).owner_command is owners


@pytest.mark.parametrize(
    ("bindings", "key"),
    [
        ({"ctrl+j": "chat:submit"}, b""),
        ({"Enter": "chat:newline", "Alt+Enter": "chat:submit"}, b"\x1b[13;3u"),
        ({"return": None, "ctrl+k ctrl+s": "chat:submit"}, b"\x1b[107;5u\x1b[115;5u"),
        ({"enter": "chat:newline", "f5": "chat:submit"}, b"\x1b[120;5u\r"),
        ([], b""),
    ],
)
def test_the_submit_key_follows_the_owners_bindings(make, tmp_path, bindings, key):
    blocks = [{"context": "Chat", "bindings": bindings}, {"context": "Select", "bindings": {"enter": None}}]
    write(tmp_path / ".claude/keybindings.json", {"bindings": blocks})
    assert make().read_screen(drawn(["──", "❯\xa0text", "──"], (6, 1))).submit_key == key


@pytest.mark.parametrize("glyph", "◐◑⠐")
def test_each_spinner_in_the_title_means_work(make, glyph):
    terminal = Terminal(lambda _: None)
    terminal.feed(f"\x1b]0;{glyph} Claude Code\x07".encode())
    assert make().read_screen(terminal).state == "working"
