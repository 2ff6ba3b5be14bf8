"""Gemini CLI's screen, from recordings of version 0.72.0."""

import json
import time

import pytest

from inview.workers.engines.facts import (
    ScreenState,
)
from inview.workers.terminal.emulator import Terminal
from support.gemini_files import FIRST, PROMPT, RECORDINGS, append, hear, session, write

SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
WAKE_LINE = "Act on the inview mail attached to this message."


@pytest.mark.parametrize("titled", [True, False])
@pytest.mark.parametrize(
    ("name", "look"),
    [
        ("idle", ScreenState("idle", "")),
        ("unfocused", ScreenState("idle", "")),
        ("wake-line", ScreenState("idle", WAKE_LINE)),
        ("unfocused-wake-line", ScreenState("idle", WAKE_LINE)),
        ("draft", ScreenState("idle", "draft second")),
        ("working", ScreenState("working", "")),
        ("shell-mode", ScreenState("idle")),
        ("owner-command", ScreenState("working", owner_command=True)),
        ("history-search", ScreenState()),
        ("resume-picker", ScreenState()),
        ("model-picker", ScreenState("blocked", dialog="a dialog")),
        ("question", ScreenState("blocked", dialog="a dialog")),
        ("permission", ScreenState("blocked", dialog="a permission prompt")),
        ("trust", ScreenState("blocked", dialog="a trust dialog")),
        ("key", ScreenState("blocked", dialog="an API key dialog")),
        ("sign-in", ScreenState("blocked", dialog="a sign-in dialog")),
        ("usage-limit", ScreenState("blocked", dialog="a usage limit dialog")),
        ("narrow-idle", ScreenState("idle", "")),  # 22 columns, vim mode and NO_COLOR
        ("narrow-normal", ScreenState("idle", "", insert_key=b"i")),
        ("narrow-unfocused", ScreenState("idle", "")),
        ("narrow-wake-line", ScreenState("idle", WAKE_LINE)),
        ("narrow-draft", ScreenState("idle", "draft")),
        ("narrow-working", ScreenState("working", "")),
        ("narrow-shell-mode", ScreenState("idle")),
        ("narrow-permission", ScreenState("blocked", dialog="a permission prompt")),
        ("reader-answered", ScreenState("idle", "")),
        ("reader-plan", ScreenState("idle", "")),
        ("reader-auto-edit", ScreenState("idle", "")),
        ("reader-wake-line", ScreenState("idle", WAKE_LINE)),
        ("reader-draft", ScreenState("idle", "draft")),
        ("reader-working", ScreenState("working", "")),
        ("reader-shell-mode", ScreenState("idle")),
        ("reader-model", ScreenState("blocked", dialog="a dialog")),
        ("reader-permission", ScreenState("blocked", dialog="a permission prompt")),
    ],
)
def test_screens(make, name, look, titled):
    screen, terminal = SCREENS[name], Terminal(lambda _: None)
    column, row = screen["cursor"]
    title = f"\x1b]0;{screen['title']}\x07" if titled else ""
    terminal.feed((title + "\r\n".join(screen["rows"]) + f"\x1b[{row + 1};{column + 1}H").encode())
    seen = make().read_screen(terminal)
    assert (seen.state, seen.box, seen.dialog) == (look.state, look.box, look.dialog)
    assert (seen.owner_command, seen.insert_key) == (look.owner_command, look.insert_key)
    assert bool(seen.limit) == (name == "usage-limit")


def test_the_usage_limit_dialog_tells_the_reset_time(make):
    terminal = Terminal(lambda _: None)
    terminal.feed("\r\n".join(SCREENS["usage-limit"]["rows"]).encode())
    limit = make().read_screen(terminal).limit
    assert limit.message == "Usage limit reached for all Pro models."
    assert time.localtime(limit.resets_at)[3:5] == (9, 18)
    assert -300 <= limit.resets_at - limit.at <= 25 * 3600


def test_it_is_not_idle_until_a_resumed_history_is_loaded(make, owners):
    file = session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    engine, terminal = make(conversation=FIRST), Terminal(lambda _: None)
    engine.launch(None)
    terminal.feed("\r\n".join(SCREENS["idle"]["rows"]).encode())
    assert engine.read_screen(terminal).state is None
    append(file, {"$set": {"summary": "Any Gemini may write this."}})
    assert engine.read_screen(terminal).state is None
    append(file, {"$set": {"sessionId": FIRST}})
    assert engine.read_screen(terminal).state == "idle"


def test_a_stub_in_the_conversations_own_file_is_not_its_history(make, owners):
    file = session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    engine, terminal = make(conversation=FIRST), Terminal(lambda _: None)
    engine.launch(None)
    terminal.feed("\r\n".join(SCREENS["idle"]["rows"]).encode())

    def state_after(*records):
        append(file, *records)
        return engine.read_screen(terminal).state

    assert state_after({"sessionId": FIRST}, {"$set": {"messages": []}}) is None
    assert state_after({"$set": {"sessionId": FIRST}}, {"$set": {"messages": [PROMPT]}}) == "idle"


def test_a_slow_start_does_not_use_up_the_wait_for_the_history(make, owners, monkeypatch):
    session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    engine, terminal = make(conversation=FIRST), Terminal(lambda _: None)
    engine.launch(None)
    terminal.feed("\r\n".join(SCREENS["idle"]["rows"]).encode())

    def state_at(moment):
        monkeypatch.setattr(time, "monotonic", lambda: moment)
        return engine.read_screen(terminal).state

    assert [state_at(0), state_at(100)] == [None, None]
    hear(engine, {"hook_event_name": "SessionStart", "source": "resume"})
    assert [state_at(125), state_at(131)] == [None, "idle"]


@pytest.mark.parametrize(
    ("bindings", "key"),
    [
        ([("input.submit", "ctrl+s")], b"\r"),
        ([("-input.submit", "enter"), ("input.submit", "Ctrl+s")], b"\x1b[115;5u"),
        ([("input.newline", "enter"), ("-input.newline", "alt+enter"), ("input.submit", "opt+enter")], b"\x1b[13;3u"),
        ([("input.newline", "enter"), ("input.submit", "ctrl+enter"), ("input.submit", "ctrl+k")], b"\x1b[107;5u"),
    ],
)
def test_the_owners_submit_key_is_pressed(make, owners, bindings, key):
    write(owners / "keybindings.json", [{"command": command, "key": key} for command, key in bindings])
    assert make().launch(None).submit_key == key


def test_bindings_with_no_way_to_submit_are_named(make, owners):
    file = write(owners / "keybindings.json", [{"command": "-input.submit", "keys": ["enter"]}])
    (engine := make(faulty=True)).launch(None)
    assert str(file) in engine.notices[0]
