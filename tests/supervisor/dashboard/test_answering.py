"""Requests in `top`: what is shown of them, and which presses may answer them."""

import contextlib
import itertools
import math
import re
import time
import types

import pexpect
import pytest
from rich.cells import cell_len
from textual import events

from inview.config.errors import UserError
from inview.supervisor.client import answers
from inview.supervisor.client.status import blank_row
from inview.supervisor.dashboard import card_queue, poller, presses
from inview.supervisor.dashboard.card_layout import CardLayout
from inview.supervisor.dashboard.card_queue import CardQueue
from inview.supervisor.dashboard.wrapping import quoted
from inview.workers.terminal.emulator import Terminal
from support.crew import INVIEW, fake, until
from support.dashboard import HOSTILE, SHOWN, piloted, staged, watching


def ask(status, name, quote, **fields):
    """Puts an agent at a new request, whose id is its name and its card's number."""
    number = status["last"] = status.get("last", 0) + 1
    dialog = {"id": f"{name}{number}", "action": "asks to run a command", "quote": quote}
    dialog |= {"is_whole": True, "answerable": True, "others": 0} | fields
    card = {"id": number, "agent": name, "kind": "waiting_at_dialog", "text": "", "opened_at": time.time()}
    next(row for row in status["agents"] if row["name"] == name).update(dialog=dialog, activity="blocked")
    close(status, name)
    status["cards"].append(card | {"reason": dialog["id"]})


def close(status, name):
    status["cards"] = [card for card in status["cards"] if card["agent"] != name]


class Panel:
    """The queue and its layout at 80x24, on a clock that the test sets."""

    def __init__(self, **quotes):
        self.status = {"agents": [blank_row(name, "in_sight") for name in quotes], "cards": []}
        self.queue = CardQueue()
        for name, quote in quotes.items():
            ask(self.status, name, quote)

    def draw(self, now):
        self.queue.follow(self.status["cards"], {row["name"]: row for row in self.status["agents"]}, now)
        layout = CardLayout(self.queue, 76, time.time()).draw(12, True, True)
        self.queue.on_drawn(layout.dialogs, now)
        assert len(layout.lines) <= 12
        return "\n".join("".join(segment.text for segment in line) for line in layout.lines)

    @property
    def aim(self):
        request = self.queue.drawn_request()
        return request and (request.dialog["id"], request.is_all_shown, self.queue.settles_at())


def test_requests_that_were_on_the_screen_are_cleared_with_no_wait():
    panel = Panel(ann="one\ntwo\nthree", bob="make\ntest", cy="x" * 150)
    assert "…" not in panel.draw(10)
    for id in ("ann1", "bob2", "cy3"):
        assert panel.aim == (id, True, 11)
        panel.queue.leave_out(id, math.inf)
        panel.draw(20)
    assert panel.aim is None


def test_a_request_that_takes_the_place_of_another_must_settle():
    panel = Panel(ann="ls", bob="ls")
    panel.draw(10)
    close(panel.status, "ann")  # It is answered at its terminal.
    panel.draw(20)
    assert panel.aim == ("bob2", True, 21)
    ask(panel.status, "bob", "ls")
    panel.draw(30)
    assert panel.aim == ("bob3", True, 31)
    ask(panel.status, "ann", "ls")
    panel.draw(40)
    assert panel.aim == ("bob3", True, 31)
    panel.queue.leave_out("bob3", math.inf)
    panel.draw(40.5)
    assert panel.aim == ("ann4", True, 41)
    panel.queue.forget_what_was_shown()
    panel.draw(50)
    assert panel.aim == ("ann4", True, 51)


def test_a_card_is_not_answered_for_a_later_request_of_its_agent():
    panel = Panel(ann="ls")
    panel.status["agents"][0]["dialog"]["id"] = "later"
    assert "[y]" not in panel.draw(10) and panel.aim is None


def test_only_another_dialog_in_front_holds_an_answer_up():
    panel = Panel(ann="ls", bob="ls")
    panel.status["cards"][0] |= {"kind": "out_of_sight", "text": "Ann is out of sight."}
    assert re.search(r"(?s)Ann is.*\[1\] Restart.*Bob asks.*\[y\] Allow", panel.draw(10))
    ask(panel.status, "ann", "Which one?", answerable=False)
    panel.draw(20)
    panel.queue.turn(1)
    assert "[y]" not in panel.draw(30) and panel.aim is None


@pytest.mark.parametrize("order", list(itertools.permutations(("claude", "codex", "gemini"))))
def test_a_dialog_that_needs_attaching_holds_up_no_request_that_comes_after_it(order):
    panel = Panel()
    panel.status["agents"] = [blank_row(name, "in_sight") for name in order]
    for now, name in enumerate(order):
        ask(panel.status, name, "ls", answerable=name != "gemini")
        panel.draw(now * 10)
    for name in (name for name in order if name != "gemini"):
        id, is_all_shown, settles_at = panel.aim
        assert id.startswith(name) and is_all_shown and order.index(name) * 10 < settles_at <= 21
        panel.queue.leave_out(id, math.inf)
        text = panel.draw(30)
    assert re.search(r"(?s)● Gemini.*Attach", text)


def test_a_long_request_leaves_room_for_two_more_and_the_rest_are_counted():
    panel = Panel(ann="line\n" * 99, **{f"a{number}": f"echo {number}" for number in range(29)})
    text = panel.draw(10)
    assert re.search(r"(?s)Read all.*\[y\] Review.*echo 0.*echo 1.*\[n\] 2\d more", text)
    assert panel.aim == ("ann1", False, 11)
    panel.status["cards"][-1] |= {"kind": "out_of_sight", "text": "Text."}
    assert "○ A28, out of sight" in panel.draw(20)


@pytest.mark.parametrize("text", ["word " * 40, "x" * 200, "名前" * 60, "a" + " " * 200 + "; rm -rf ~", "a bb" * 50])
def test_wrapping_drops_nothing(text):
    lines = quoted(text, 31)
    assert "".join(line[2:] for line in lines) == text and max(map(cell_len, lines)) <= 31


def test_nothing_in_a_request_is_invisible():
    assert quoted("a\u200b\u202e\r\x1b\ud800\nb", 76) == ["│ a\\u200b\\u202e\\r\\x1b\\ud800", "│ b"]


@pytest.mark.parametrize("repeats", [1, 2, 20])
@pytest.mark.parametrize(("delay", "interval"), [(0.25, 0.03), (0.5, 0.09), (0.66, 0.04), (0.5, 0.5)])
def test_only_the_first_press_of_a_held_key_counts(delay, interval, repeats):
    times, keyboard, counted = [0, *(delay + interval * n for n in range(repeats))], presses.Presses(), []
    for at, following in zip(times, [*times[1:], math.inf], strict=True):
        keyboard.record("y", at)
        if not (keyboard.is_doubled or keyboard.may_be_held) and following > at + presses.QUIET:
            counted.append(at)
    assert counted == [0]


@pytest.fixture
def team(crew, monkeypatch):
    team = types.SimpleNamespace(status=staged(crew, monkeypatch, "ann", "bob", "cy"), answered=[])

    def answer(client, name, id, allow, reason):
        if name == "cy":
            raise UserError("It was answered already.")
        team.answered.append((id, allow, reason))
        close(team.status, name)
        return "Answered."

    monkeypatch.setattr(answers, "answer", answer)
    monkeypatch.setattr(card_queue, "SETTLE", 0)
    return team


async def press_alone(owner, key):
    keyboard = owner.app._presses
    await owner.until(lambda: time.monotonic() > max(keyboard.last + presses.DOUBLED, keyboard.held_until(key)))
    await owner.press(key)


@piloted
async def test_only_a_deliberate_press_on_live_data_answers(crew, team, monkeypatch):
    for name in ("ann", "bob", "cy"):
        ask(team.status, name, f"{name} {HOSTILE}")
    async with watching(crew) as owner:

        async def is_refused(why):
            await owner.sees("✗ .*" + why)
            await owner.press("escape")
            await owner.loses("✗")

        await owner.sees("(?s)" + ".*".join(f"│ {name} {re.escape(SHOWN)}" for name in ("ann", "bob", "cy")))
        await owner.press("1")
        await is_refused("cannot attach")
        owner.app.post_message(events.Paste("y"))
        await owner.until(lambda: time.monotonic() > owner.app._presses.last + presses.DOUBLED)
        for key in "yo":  # This is a paste that the terminal does not mark.
            owner.app.post_message(events.Key(key, key))
        await is_refused("together with another")
        monkeypatch.setattr(card_queue, "SETTLE", 1000)
        await press_alone(owner, "y")
        await is_refused("changed just now")
        monkeypatch.setattr(card_queue, "SETTLE", 0)
        team.status["stale"] = True
        await owner.sees("STALE")
        await press_alone(owner, "y")
        await is_refused("stale")
        team.status["stale"] = False
        await owner.loses("STALE")
        assert not team.answered

        await press_alone(owner, "y")
        await owner.until(lambda: team.answered)
        with monkeypatch.context() as patch:
            patch.setattr(presses, "FIRST_REPEAT", 1000)
            await owner.until(lambda: time.monotonic() > owner.app._presses.last + presses.DOUBLED)
            await owner.press("y")
            await is_refused("a held key")
            patch.setattr(presses, "DOUBLED", 1000)
            await owner.press("y")
            await is_refused("together with another")
        await press_alone(owner, "D")
        await owner.sees("Deny Bob's request")
        await owner.press(*"no", "enter")
        await owner.loses("Bob")
        await owner.until(lambda: time.monotonic() > owner.app._presses.last + presses.DOUBLED)
        await owner.click_on("[d] Deny")
        await owner.sees("(?s)Cy asks.*✗ It was answered already")
    assert team.answered == [("ann1", True, ""), ("bob2", False, "no")]


@piloted
async def test_an_answer_goes_to_the_agent_whose_dialog_the_owner_has_moved_to(crew, team):
    for name in ("ann", "bob"):
        ask(team.status, name, "ls")
    async with watching(crew) as owner:
        await owner.sees("(?s)● Ann.*▶ ann")
        await owner.press("down")
        await owner.sees("▶ bob")
        await press_alone(owner, "y")
        await owner.until(lambda: team.answered)
    assert team.answered == [("bob2", True, "")]


@piloted
async def test_a_long_request_is_allowed_only_once_its_end_has_been_shown(crew, team, monkeypatch):
    monkeypatch.setattr(answers, "whole_request", lambda client, name, id: "true\n" * 20_000 + f"rm {id}")
    ask(team.status, "ann", "true", is_whole=False)
    async with watching(crew) as owner:
        await owner.sees(r"\[y\] Review")
        await owner.press("y")
        await owner.sees(r"\[Esc\] Close")
        await press_alone(owner, "y")
        await owner.sees("Read to the end first")
        await owner.press("end")
        await owner.sees("rm ann1")
        ask(team.status, "ann", "true", is_whole=False)
        await owner.until(lambda: owner.app.queue.front.id == 2)
        await press_alone(owner, "y")
        await owner.sees("can no longer be answered")
        await owner.press("escape", "y")
        await owner.sees(r"\[Esc\] Close")
        await owner.press("end")
        await owner.sees("rm ann2")
        await press_alone(owner, "y")
        await owner.loses("Needs you|Close")
        await owner.until(lambda: team.answered)
    assert team.answered == [("ann2", True, "")]


@piloted
async def test_three_requests_show_between_polls_and_take_one_key_each(crew, monkeypatch):
    names = ("ann", "bob", "cy")
    crew.up({name: fake(folder=name) for name in names})
    for name in names:
        crew.reaches(name, sight="in_sight")
    monkeypatch.setattr(card_queue, "SETTLE", 0)
    monkeypatch.setattr(poller, "INTERVAL", 1000)
    monkeypatch.setattr(poller, "SHORT_INTERVAL", 1000)
    async with watching(crew) as owner:
        await owner.sees("fake>")
        for name in names:
            crew.order(name, f"turn 'ask:touch ran-{name}'")
            await owner.sees(f"│ touch ran-{name}")
        assert owner.screen.count("asks to run a command (") == 3
        for name, key in zip(names, "ydy", strict=True):
            await press_alone(owner, key)
            await owner.loses(f"│ touch ran-{name}")
        await owner.sees("3 done")
    until(lambda: sorted(path.name for path in crew.file.parent.rglob("ran-*")) == ["ran-ann", "ran-cy"])


@pytest.mark.parametrize("key", ["\r", "1"])
def test_a_held_key_attaches_and_does_not_answer_the_engines_own_dialog(crew, key):
    crew.up({"ann": fake()})
    crew.reaches("ann", sight="in_sight")
    crew.order("ann", "turn ask:true")
    terminal = Terminal(lambda reply: None, 80, 24)

    def shows(text, after=""):
        top.send(after)
        with contextlib.suppress(pexpect.TIMEOUT):
            terminal.feed(top.read_nonblocking(1 << 16, 0.05))
        return text in "\n".join(terminal.rows())

    env = crew.env | {"TERM": "xterm-256color"}
    with pexpect.spawn(INVIEW, ["-c", str(crew.file), "top"], env=env, dimensions=(24, 80)) as top:
        until(lambda: shows("[y] Allow"))
        until(lambda: shows("Keys were dropped", after=key))
        assert crew.row("ann")["dialog"] and not crew.desk("ann").journal("dialog_key")
