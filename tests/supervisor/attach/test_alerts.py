"""When the bell rings, what the line says, and where the key goes."""

import pytest
from rich.cells import cell_len

from inview.supervisor.attach.alerts import IN_FULL_FOR, REMARK_FOR, STALE_AFTER, Alerts
from inview.supervisor.attach.key_guard import READING_TIME, KeyGuard, reading_time
from inview.supervisor.client.status import blank_row

LATER = 60


def card(number, agent, kind="waiting_at_dialog", text=None, reopened_at=None):
    text = text or f"{(agent or 'nobody').title()} waits."
    return {"id": number, "agent": agent, "kind": kind, "text": text, "reopened_at": reopened_at}


def team(*cards, stale=False, inbox=0, **rows):
    agents = [blank_row(name, "in_sight") | rows.get(name, {}) for name in ("kelly", "ann", "bob")]
    return {"agents": agents, "cards": list(cards), "stale": stale, "inbox": inbox}


def text(alerts, now):
    return alerts.line(80, now).text.strip()


def test_news_rings_once_takes_a_row_and_then_stays_as_a_badge():
    alerts = Alerts("kelly", team(), 0)
    assert text(alerts, 0) == ""
    asking = team(card(1, "ann"), ann={"dialog": {"action": "asks to run a command", "quote": "make"}})
    assert [alerts.update(status, 10) for status in (asking, asking, team(), asking)] == [True, False, False, False]
    assert text(alerts, 10) == "Ann asks to run a command: make Ctrl-\\ goes there."
    assert not alerts.line(80, 10).width
    badge = alerts.line(80, 10 + IN_FULL_FOR)
    assert (badge.text, badge.width, badge.quiet) == (" Ann needs you: Ctrl-\\ ", 23, False)
    assert alerts.update(team(card(1, "ann", reopened_at=5)), LATER)
    alerts.update(team(), LATER)
    assert text(alerts, LATER) == ""


def test_what_was_open_before_shows_with_no_bell():
    status = team(card(1, None, "team_idle"))
    alerts = Alerts("kelly", status, 0)
    assert not alerts.update(status, 1)
    assert (text(alerts, 1), text(alerts, LATER)) == ("Nobody waits. See `inview status`.", "Team: team idle")


def test_of_the_agents_own_cards_only_a_dialog_has_no_line():
    alerts = Alerts("kelly", team(), 0)
    assert alerts.update(team(card(1, "kelly")), 0)
    assert text(alerts, 0) == ""
    assert alerts.update(team(card(2, "kelly", "out_of_sight")), 0)
    assert (text(alerts, LATER), alerts.target) == ("Kelly: out of sight", None)


def test_the_key_goes_where_the_line_says_and_then_to_each_in_turn():
    alerts = Alerts("kelly", team(card(1, "ann")), 0)
    alerts.update(team(card(1, "ann"), card(2, "bob"), kelly={"done": True}), 1)
    assert (text(alerts, 1), text(alerts, LATER)) == (
        "Bob waits. (+1 more) Ctrl-\\ goes there.",
        "Bob needs you +1: Ctrl-\\",
    )
    visited = []
    for _ in range(4):
        visited.append(alerts.target)
        alerts.on_agent(alerts.target, LATER)
    assert visited == ["bob", "kelly", "ann", "bob"]


def test_the_key_passes_over_a_stopped_agent():
    alerts = Alerts("kelly", team(card(1, "ann", "mail_held"), ann={"sight": "stopped"}), 0)
    assert (alerts.target, text(alerts, LATER)) == (None, "Ann: mail held")


def test_done_agents_and_the_inbox_are_quiet():
    alerts = Alerts("kelly", team(), 0)
    assert not alerts.update(team(inbox=2, kelly={"done": True}, bob={"done": True}), 0)
    assert (text(alerts, 0), alerts.line(80, 0).quiet) == ("2 in inbox, Bob is done: Ctrl-\\", True)


def test_a_table_that_stays_stale_rings_each_time_and_outranks_old_cards():
    alerts = Alerts("kelly", team(card(1, "ann")), 0)
    fresh, stale = team(card(1, "ann")), team(card(1, "ann"), stale=True)
    moments = [(stale, 1), (fresh, 2), (stale, 10), (stale, 10 + STALE_AFTER), (stale, 20), (fresh, 21)]
    moments += [(stale, 30), (stale, 40)]
    assert [now for status, now in moments if alerts.update(status, now)] == [10 + STALE_AFTER, 40]
    assert text(alerts, LATER) == "inview is STALE +1"


def test_a_remark_passes_and_the_line_is_repeated_for_an_owner_who_comes_back():
    alerts = Alerts("kelly", team(card(1, "ann")), 0)
    alerts.remark("Hello.", LATER)
    assert text(alerts, LATER) == "Hello."
    alerts.repeat(LATER)
    assert text(alerts, LATER + REMARK_FOR).startswith("Ann waits.")


@pytest.mark.parametrize("columns", [2, 22, 40, 80])
def test_any_text_stays_text_and_fits(columns):
    alerts = Alerts("kelly", team(card(1, "ann", text="Ann \x1b[2J\a\n\u202e\ud800" + "日" * 1_000_000)), 0)
    for now in (0, LATER):
        line = alerts.line(columns, now).text
        assert line.isprintable()
        assert cell_len(line.rstrip()) <= columns
        assert "Ctrl-\\" in line or columns < 40


def test_keys_are_dropped_until_a_dialog_could_be_read_and_the_typing_has_paused():
    guard = KeyGuard()
    assert not guard.is_up(0)
    guard.until_shown_for(READING_TIME)
    assert guard.is_up(LATER)
    guard.on_drawn(LATER)
    now = LATER + READING_TIME - 0.1
    for _ in range(20):
        assert guard.is_up(now)
        guard.on_keys_dropped(now)
        now += 0.2
    assert not guard.is_up(now + 0.5)


def test_typing_that_began_before_the_screen_showed_is_dropped_to_its_end():
    guard = KeyGuard()
    guard.until_shown_for(0)
    guard.on_keys_dropped(LATER)
    guard.on_drawn(LATER + 0.1)
    assert guard.is_up(LATER + 0.2)
    assert not guard.is_up(LATER + 0.5)


@pytest.mark.parametrize(
    ("fields", "if_named", "otherwise"),
    [
        ({}, None, 0),
        ({"activity": "working"}, None, READING_TIME),
        ({"sight": "out_of_sight"}, None, READING_TIME),
        ({"dialog": {"action": "asks", "quote": ""}}, 0, READING_TIME),
    ],
)
def test_only_an_agent_known_to_be_idle_needs_no_reading(fields, if_named, otherwise):
    status = team(ann={"sight": "in_sight", "activity": "idle"} | fields)
    assert (reading_time(status, "ann", True), reading_time(status, "ann", False)) == (if_named, otherwise)


def test_an_agent_at_a_dialog_whose_card_was_dismissed_comes_before_one_that_is_done():
    alerts = Alerts("kelly", team(ann={"done": True}, bob={"dialog": {"action": "asks", "quote": ""}}), 0)
    assert (text(alerts, 0), alerts.target) == ("Bob waits at a dialog: Ctrl-\\", "bob")
