"""`top`, through Textual's pilot and through a PTY, against real processes."""

import contextlib
import functools
import re
import threading

import pexpect
import pytest

from inview.supervisor.client import actions, turns
from inview.supervisor.client.client import Client
from inview.supervisor.client.status import blank_row
from inview.supervisor.dashboard import card_queue, last_messages, preview, timeline
from inview.supervisor.dashboard.agent_table import AgentTable
from inview.workers.terminal.emulator import Terminal
from support.crew import INVIEW, WAIT_TIMEOUT, fake, until
from support.dashboard import HOSTILE, SHOWN, piloted, staged, watching
from support.team_tools import tool_step

QUICK = {"watchdog": {"confirm": "0.5s"}}


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(card_queue, "SETTLE", 0)


def blind(crew, name):
    crew.reaches(name, sight="in_sight")
    crew.order(name, "hooks off", "turn work:600")


def test_the_timeline_alarms_only_for_a_flagged_gap():
    draw = functools.partial(timeline.draw, [100, 105, 110, 120, 125], [104, 110], now=139, cells=9, scale=5)
    assert draw(flagged=False, known_to=139) == "·▆▂▆·▂▂··"
    assert draw(flagged=True, known_to=139) == "·▆▂▆·!!··"
    assert draw(flagged=True, known_to=131) == "·▆▂▆·!!· "


def test_the_preview_keeps_colour_and_both_ends_of_a_sparse_screen():
    lines = preview.excerpt("\x1b[31m[b]top\x1b[0m" + "\n" * 30 + "> input\n \n\n", 4)
    assert [line.plain for line in lines] == ["[b]top", "", "> input"]
    assert lines[0].spans[0].style.color.number == 1


@piloted
async def test_a_card_is_dealt_with_by_key_and_by_mouse(crew):
    crew.up({"michael": fake(), "kelly": fake()}, **QUICK)
    untouched = crew.reaches("michael", sight="in_sight")["run"]
    async with watching(crew) as owner:
        await owner.sees("▶ michael +✓ in sight +idle .*▆")
        await owner.sees("fake> ")
        blind(crew, "kelly")
        await owner.sees("Needs you: Kelly, out of sight")
        await owner.sees("kelly +! OUT OF SIGHT .*▆.*!")
        await owner.click_on("[3] Pause")
        await owner.sees(r"(?s)\[3\] Resume.*kelly .*PAUSED")
        await owner.press("3")
        await owner.sees(r"(?s)\[3\] Pause.*kelly .*working")
        await owner.press("1")
        await owner.loses("Needs you")
        await owner.sees("kelly +✓ in sight")

        blind(crew, "kelly")
        await owner.sees("Needs you")
        await owner.click_on("[4] Dismiss")
        await owner.loses("Needs you")
        await owner.sees("kelly +! OUT OF SIGHT")
    assert crew.row("kelly")["sight"] == "out_of_sight"
    assert crew.row("michael")["run"] == untouched


@piloted
async def test_each_kind_of_card_has_its_own_actions(crew, monkeypatch):
    crew.write({"kelly": fake()})
    status = crew.client.status() | {"running": True, "stale": False}
    status["agents"][0] |= {"sight": "in_sight", "pid": 1, "degraded": ["usage_records"]}
    kinds = ("waiting_at_dialog", "mail_waiting", "mail_held")
    status["cards"] = [
        {"id": n, "agent": "kelly", "kind": kind, "text": "Text.", "opened_at": 0, "reason": None}
        for n, kind in enumerate(kinds)
    ]
    monkeypatch.setattr(Client, "status", lambda client: status)
    async with watching(crew, (240, 30)) as owner:
        await owner.sees(r"\[1\] Attach +\[3\] Pause +\[4\] Dismiss")
        await owner.sees("kelly .*degraded: usage records, see `inview why kelly`")
        await owner.press("2")
        await owner.sees("This display cannot attach")
        await owner.press("n", "2")
        await owner.sees("Wake Kelly?")
        await owner.press("n")
        await owner.loses("Wake Kelly?")
        await owner.press("n", "3")
        await owner.sees("This card has no action 3")
        await owner.press("1")
        await owner.sees("There is no mail")


@piloted
async def test_a_key_acts_on_what_the_owner_was_looking_at(crew, monkeypatch):
    crew.up({"ann": fake(), "bob": fake(), "cy": fake()}, **QUICK)
    monkeypatch.setattr(card_queue, "SETTLE", 1000)
    async with watching(crew) as owner:
        await owner.sees("▶ ann")
        await owner.press("down", "x")
        await owner.sees("Stop Bob?")
        await owner.press("n")
        blind(crew, "cy")
        await owner.sees("Needs you: Cy")
        blind(crew, "ann")
        await owner.sees(r"Needs you \(1 of 2\): Cy")

        # Cy's card gives way to Ann's, and a row above the selection goes.
        crew.order("cy", "hooks on")
        await owner.sees("Needs you: Ann")
        await owner.press("4")
        await owner.sees("The card changed just now")
        assert [card["agent"] for card in crew.client.cards()] == ["ann"]
        monkeypatch.setattr(card_queue, "SETTLE", 0)
        await owner.press("4")
        await owner.loses("Needs you")
        del crew.config["agents"]["ann"]
        crew.save()
        crew.cli("reload")
        await owner.sees("2 agents")
        await owner.press("p")
        await owner.sees("▶ bob .*PAUSED")

        del crew.config["agents"]["bob"]
        crew.save()
        crew.cli("reload")
        await owner.sees("1 agent:")
        await owner.press("p")
        await owner.sees("No agent is selected, so nothing was done")
    assert crew.row("cy")["activity"] != "paused"


@piloted
async def test_mail_and_tasks_are_handed_out_and_stay_text(crew):
    crew.up({"kelly": fake()})
    crew.reaches("kelly", sight="in_sight")
    async with watching(crew, (160, 50)) as owner:
        await owner.sees("▶ kelly")
        await owner.press("s", "q", "ctrl+j", "1")
        owner.app.screen.query_one("#to").value = "[/x]"
        await owner.press("enter")
        await owner.sees(re.escape("There is no agent named '[/x]'"))
        await owner.press("escape", "s", "enter")  # The draft is kept.
        await owner.sees("Mail 1 to Kelly is")
        await owner.until(lambda: "q\n1" in crew.desk("kelly").mail())

        crew.send("kelly", HOSTILE)
        await owner.click("#tab-mail")
        await owner.sees("owner +kelly +delivered " + re.escape(SHOWN))
        await owner.press("home", "enter")
        await owner.sees("(?s)Mail 2 from owner.*│ " + re.escape(SHOWN))
        await owner.press("escape")

        actions.task(crew.client, "add", text=HOSTILE)
        await owner.press("tab")
        await owner.sees("▶ 1 +open +- +" + re.escape(SHOWN))
        await owner.press("t", "z", "enter")
        await owner.sees("2 +open +- +z")
        await owner.press("g")
        await owner.sees("Give task 1: " + re.escape(SHOWN))
        await owner.press("enter")
        await owner.sees("▶ 1 +open +kelly")
        await owner.press("d", "k", "enter")
        await owner.sees("▶ 1 +done")
        await owner.press("tab")
        await owner.sees("task assigned +Task 1: " + re.escape(SHOWN))
    assert [(task["state"], task["result"]) for task in crew.client.tasks()] == [("done", "k"), ("open", None)]


@piloted
async def test_cards_rows_and_errors_stay_text(crew, monkeypatch):
    crew.write({"kelly": fake()})
    status = crew.client.status() | {"running": True, "stale": False}
    status["agents"][0] |= {"detail": HOSTILE}
    status["notify"] = [{"name": "ntfy", "error": HOSTILE, "waiting": 1}]
    status["cards"] = [{"id": n, "agent": None, "kind": HOSTILE, "text": HOSTILE, "opened_at": 0} for n in (1, 2)]
    monkeypatch.setattr(Client, "status", lambda client: status)

    def fail(*_):
        raise OSError(HOSTILE)

    monkeypatch.setattr(actions, "dismiss", fail)
    async with watching(crew, (240, 50)) as owner:
        for before in (r"\(1 of 2\): ", "┃ ● ", "┃ ○ ", "kelly .*", "Cannot notify ntfy: "):
            await owner.sees(before + re.escape(SHOWN))
        await owner.press("4")
        await owner.sees("✗ OSError: " + re.escape(SHOWN))
        monkeypatch.setattr(Client, "status", fail)
        crew.save()
        await owner.sees("STALE: the team could not be read .*" + re.escape(SHOWN))
        assert "\x1b" not in owner.screen


@piloted
async def test_stale_data_says_so_and_vouches_for_nobody(crew, monkeypatch):
    crew.up({"kelly": fake()})
    async with watching(crew) as owner:
        await owner.sees("✓ in sight")
        crew.cli("kill", "watchdog", "--for", "1h")
        await owner.sees(r"(?s)STALE: the watchdog.*kelly +\? UNKNOWN")
        crew.cli("down")
        await owner.sees("TEAM DOWN")
        crew.cli("up", "--detach")
        await owner.sees("✓ in sight")
        crew.order("kelly", "say 'back again'")
        await owner.sees("back again")
        await owner.loses("STALE|DOWN")

        freed, status = threading.Event(), Client.status
        monkeypatch.setattr(Client, "status", lambda client: freed.wait() and status(client))
        try:
            await owner.sees(r"(?s)STALE: this dashboard has not refreshed.*kelly +\? UNKNOWN.*NOT LIVE")
        finally:
            freed.set()
        await owner.sees("(?s)✓ in sight.*Live again")


@piloted
async def test_a_large_team_scrolls_and_only_rows_in_view_are_asked_for(crew):
    crew.write({f"a{number:03}": {"command": ["sleep", "1"]} for number in range(200)})
    async with watching(crew) as owner:
        await owner.sees("▶ a000")
        await owner.press("end")
        await owner.sees("▶ a199")
        await owner.until(lambda: set(owner.app.poller.on_screen.agents) == set(re.findall(r"a\d{3}", owner.screen)))
        await owner.press("slash", "1", "2", "enter")
        await owner.sees("▶ a012.*\n  a112")
        await owner.click("#agents", offset=(4, 2))
        await owner.press("escape")
        await owner.sees("a111.*\n▶ a112")


@piloted
async def test_a_cancelled_draft_comes_back_only_for_the_same_agent(crew, monkeypatch):
    staged(crew, monkeypatch, "ann", "bob")
    async with watching(crew) as owner:

        async def text_after(*keys):
            await owner.press(*keys)
            return owner.app.screen.query_one("#text").text

        await owner.sees("▶ ann")
        assert await text_after("s", "A", "escape", "down", "s") == ""
        assert await text_after("escape", "up", "s") == "A"
        owner.app.screen.query_one("#to").value = "Bob"
        assert await text_after("escape", "s") == ""
        assert await text_after("escape", "down", "s") == "A"
        assert await text_after("escape", "t") == ""
        assert await text_after("T", "tab", *"ann", "escape", "t") == ""
        assert await text_after("tab", *"ann") == "T"


@piloted
async def test_a_done_agent_is_seen_only_when_it_is_looked_at(crew, monkeypatch):
    status, seen = staged(crew, monkeypatch, "ann", "bob", "cy", "di", "ed"), []
    for row, message in zip(status["agents"], ("First.", "Passed.", "Shall I?", None, "Long.\n" * 60), strict=True):
        row |= {"done": bool(message), "last_message": message, "turn": message and f"{row['name']}-1"}
    monkeypatch.setattr(turns, "mark_seen", lambda client, name, turn: seen.append(turn))
    monkeypatch.setattr(turns, "last_message", lambda client, name: "Long.\n" * 20_000 + HOSTILE)
    monkeypatch.setattr(last_messages, "LOOK", 0.01)
    async with watching(crew) as owner:
        await owner.sees(r"(?s)4 done.*▶ ann +✓ in sight +DONE .*First\..*Done: First\.")
        await owner.press("end")
        await owner.sees(r"\[m\] Read all")
        monkeypatch.setattr(last_messages, "LOOK", 1000)
        await owner.press("space", "space")
        await owner.sees("▶ bob")
        monkeypatch.setattr(last_messages, "LOOK", 0.01)
        await owner.press("space")
        await owner.until(lambda: seen)
        await owner.press("space", "m")
        await owner.sees("Ed's last message")
        await owner.press("end")
        await owner.sees(re.escape(SHOWN))
        await owner.until(lambda: seen[1:])
        await owner.press("r")
        await owner.sees("(?s)Send mail.*│ ed ")
    assert seen == ["cy-1", "ed-1"]


@piloted
async def test_the_inbox_is_read_and_answered_and_work_is_taken_back(crew):
    crew.up({"kelly": fake()})
    crew.reaches("kelly", sight="in_sight")
    crew.turn("kelly", tool_step("send_mail", to="owner", text="Which one?"))
    async with watching(crew) as owner:
        await owner.sees(r"(?s)1 unread.*Inbox \(1\)")
        await owner.press("i")
        await owner.sees(r"▶ new .*kelly +Which one\?")
        assert not crew.client.inbox()[0]["read"]
        await owner.press("enter")
        await owner.until(lambda: crew.client.inbox()[0]["read"])
        await owner.press("r")
        await owner.sees("Reply to Kelly")
        await owner.press("B", "enter")
        await owner.until(lambda: "B" in crew.desk("kelly").mail())
        await owner.sees(r"Inbox \(0\)")

        crew.cli("stop", "kelly")
        crew.send("kelly", "Never mind.")
        actions.task(crew.client, "add", text="Count")
        await owner.click("#tab-mail")
        await owner.sees("▶ .*Never mind")
        await owner.press("x")
        await owner.sees(r"Cancel mail \d+\?")
        await owner.press("y")
        await owner.sees("cancelled +Never mind")
        actions.task(crew.client, "done", id=1, text="There are 7.")
        await owner.press("tab")
        await owner.sees("Count → There are 7")
        await owner.press("x", "n", "x")
        await owner.sees(r"Remove task 1\?")
        assert crew.client.tasks()
        await owner.press("y")
        await owner.sees("There are no tasks")


@pytest.mark.parametrize(("columns", "note"), [(80, 18), (170, 55)])
def test_a_row_has_the_engine_the_branch_and_the_job(columns, note):
    row = blank_row("michael", "in_sight") | {"engine": "claude", "branch": "fix-login", "activity": "working"}
    table = AgentTable({"michael": row | {"job": "j" * 99}}, {}, 0, 5)
    text = "".join(segment.text for segment in table.line("michael", columns - 2))
    assert re.search(f"working +claude +fix-login .* j{{{note},}}… $", text) and len(text) == columns - 1


def test_in_a_terminal_it_attaches_comes_back_and_needs_no_colour(crew):
    crew.up({"kelly": fake()})
    assert "needs a terminal" in crew.refused("top")
    env = crew.env | {"NO_COLOR": "1", "TERM": "xterm-256color"}
    terminal, output = Terminal(lambda reply: None, 80, 24), bytearray()

    def shows(text):
        with contextlib.suppress(pexpect.TIMEOUT):
            output.extend(data := top.read_nonblocking(1 << 16, 0.05))
            terminal.feed(data)
        return text in "\n".join(terminal.rows())

    with pexpect.spawn(INVIEW, ["-c", str(crew.file), "top"], env=env, dimensions=(24, 80)) as top:
        until(lambda: shows("✓ in sight") and shows("fake>"))
        assert not re.findall(rb"\x1b\[(?:\d+;)*(?:[34][0-8]|9[0-7]|10[0-7])[;m]", output)
        top.send("\r")
        until(lambda: not shows("✓ in sight") and shows("fake>"))
        top.send("typed")
        until(lambda: shows("fake> typed"))
        top.send("\x1d")
        until(lambda: shows("✓ in sight") and shows("fake> typed"))
        top.send("spause 1\nquit\r")  # in one piece, as over a slow link
        until(lambda: shows("Mail 1 to Kelly") and not shows("Send mail"))
        assert crew.client.mail()[0]["text"] == "pause 1\nquit"
        top.send("q")
        top.expect(pexpect.EOF, timeout=WAIT_TIMEOUT)
    assert top.exitstatus == 0
