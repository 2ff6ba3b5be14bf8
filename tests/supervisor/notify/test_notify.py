"""Notifications: the rules, what reaches a service, and real teams with a webhook on loopback."""

import os
import signal

import msgspec
import psutil
from apprise import URLBase

from inview.config.team import Agent, Team
from inview.supervisor.bus.messages import Card, Roster, WorkerStatus
from inview.supervisor.notify import carriers, notices
from inview.supervisor.storage.card_store import CardContent, CardStore
from inview.supervisor.watchdog.cards_from_verdicts import CardPlanner
from inview.supervisor.watchdog.table_builder import TableBuilder
from support.crew import alive, fake, throughout, until
from support.webhook import SECRET

QUIET = notices.GATHER + 2  # long enough for a message that should not come


class Owner:
    """Hears at once what the watchdog's real cards call for."""

    def __init__(self, since=0):
        self.cards, self.receipt = CardStore(":memory:"), notices.Receipt(since)

    def at(self, now, *unseen, reachable=True):
        wanted = {("out_of_sight", name): CardContent(name, f"{name} is unseen.", "watchdog") for name in unseen}
        self.cards.reconcile(wanted, lambda _: True, now)
        items = notices.unsent_changes(self.cards.latest(), self.receipt, now) if reachable else []
        self.receipt = notices.receipt_after(items, self.cards.latest(), self.receipt)
        return [item.event for item in items]


def test_a_relapse_is_told_at_once_and_the_next_all_clear_waits_for_five_calm_minutes():
    owner = Owner()
    assert [owner.at(0, "kelly"), owner.at(900, "kelly"), owner.at(901)] == [["opened"], [], ["cleared"]]
    assert owner.at(910, "kelly") == ["relapsed"]
    assert [owner.at(920), owner.at(930, "kelly"), owner.at(940), owner.at(1239)] == [[]] * 4
    assert owner.at(1240) == ["cleared"]
    assert [owner.at(1241, "kelly"), owner.at(1242)] == [["opened"], ["cleared"]]


def test_a_relapse_with_no_all_clear_before_it_is_told_once_it_has_lasted():
    owner = Owner()
    assert [owner.at(0, "kelly"), owner.at(1), owner.at(2, "kelly")] == [["opened"], ["cleared"], ["relapsed"]]
    assert [owner.at(3), owner.at(10, "kelly"), owner.at(309, "kelly")] == [[]] * 3
    assert [owner.at(310, "kelly"), owner.at(3000, "kelly")] == [["relapsed"], []]


def test_an_all_clear_names_what_is_still_open():
    owner = Owner()
    owner.at(0, "kelly", "oscar")
    owner.at(1, "oscar", reachable=False)
    cards = owner.cards.latest()
    notice = notices.compose(notices.unsent_changes(cards, owner.receipt, 1), cards, "shop")
    assert notice.title == "Cleared in shop: Kelly (out of sight)"
    assert notice.body.endswith("Still open: Oscar (out of sight).")


def test_an_episode_that_passed_while_the_owner_was_out_of_reach_is_told_once():
    owner = Owner()
    owner.at(0, "kelly", reachable=False)
    assert [owner.at(50), owner.at(51)] == [["came_and_went"], []]


def test_what_the_owner_dismissed_or_what_came_before_the_destination_is_not_news():
    owner = Owner(since=10)
    owner.at(0, "kelly", "oscar", reachable=False)
    owner.cards.change(owner.cards.open_card(("out_of_sight", "oscar")), dismissed=True)
    assert [owner.at(5, "oscar"), owner.at(20)] == [[], []]


def test_a_stored_receipt_keeps_its_spelling():
    stored = b'{"since":5.0,"last_word":{"1@10.000":"open"}}'
    receipt = msgspec.json.decode(stored, type=notices.Receipt)
    card = Card(id=1, agent="kelly", kind="down", text="Down.", opened_at=10)
    assert notices.unsent_changes([card], receipt, 20) == []
    assert msgspec.json.encode(receipt) == stored


def test_a_large_team_failing_makes_one_short_message():
    cards = [Card(id=n, agent=f"a{n}", kind="down", text="\x1b[2Jdown", opened_at=0) for n in range(200)]
    notice = notices.compose(notices.unsent_changes(cards, notices.Receipt(0), 1), cards, "shop")
    assert notice.title == "Needs you in shop: A0 (down), A1 (down), A2 (down) and 197 more"
    assert notice.body == "\\x1b[2Jdown\n\n" * 20 + "There are 180 more: `inview cards --all`"


def test_card_text_stays_text(webhook):
    hook, text = webhook(), "<b>a</b> [b](c) @channel me@example.org \\074"
    notice = notices.Notice("Title", text)
    assert carriers.carry(hook.url, notice) is None
    assert carriers.carry(hook.url + "?format=html", notice) is None
    assert carriers.carry(f"mmost://127.0.0.1:{hook.server_port}/token", notice) is None
    as_text, as_html, in_chat = hook.messages
    assert as_text["message"] == text
    assert as_html["message"].startswith("&lt;b&gt;a&lt;/b&gt;")
    assert in_chat["text"].endswith("\\<b\\>a\\</b\\> \\[b\\](c) @\u200bchannel me@example.org \\\\074")


def test_a_long_message_is_cut_to_what_the_service_takes(webhook):
    hook = webhook()
    notice, chat = notices.Notice("Title", "x" * 40_000), f"mmost://127.0.0.1:{hook.server_port}/token"
    for url in (chat, chat + "?overflow=upstream", hook.url):
        assert carriers.carry(url, notice) is None
    cut, as_asked, raw = hook.messages
    assert 3000 < len(cut["text"]) <= 4000  # Mattermost's limit
    assert as_asked["text"].count("x") == len(raw["message"]) == 40_000


def test_one_message_for_each_change_however_often_inview_restarts(crew, webhook):
    hook = webhook()
    crew.up({"kelly": fake("--do", "hooks off")}, watchdog={"grace": 1}, notify=[hook.url])
    until(lambda: hook.messages)
    crew.cli("kill", "watchdog")
    throughout(QUIET, lambda: len(hook.messages) == 1)
    assert "Restart & Continue: `inview restart kelly`" in hook.messages[0]["message"]
    crew.cli("down")
    crew.cli("up", "--detach")
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    throughout(QUIET, lambda: len(hook.messages) == 1)

    crew.order("kelly", "hooks on", "hook SessionStart")
    until(lambda: len(hook.messages) == 2)
    crew.cli("restart", "kelly")
    until(lambda: len(hook.messages) == 3)
    assert hook.titles == [f"{word} in team: Kelly (out of sight)" for word in ("Needs you", "Cleared", "Needs you")]
    assert hook.messages[2]["message"].startswith("This has come back.")


def test_a_service_that_is_slow_to_answer_gets_one_copy(crew, webhook):
    hook = webhook()
    hook.answer.clear()
    crew.up({"kelly": fake("--do", "hooks off")}, watchdog={"grace": 1}, notify=[hook.url])
    until(lambda: hook.messages)
    throughout(URLBase.socket_read_timeout + 1, lambda: len(hook.messages) == 1)
    hook.answer.set()
    until(lambda: crew.history("notified"))
    assert (len(hook.messages), crew.history("notify_failed")) == (1, [])


def test_a_sender_that_is_killed_is_replaced_and_none_outlives_the_team(crew, webhook):
    def senders():
        services = [psutil.Process(crew.client.pid(name)) for name in ("supervisor", "watchdog")]
        children = [child for service in services for child in service.children() if alive(child.pid)]
        return [child for child in children if "inview.supervisor.notify" in child.cmdline()]

    hook = webhook()
    crew.up({"kelly": fake()}, notify=[hook.url])
    first = senders()
    assert len(first) == 2
    for sender in first:
        sender.kill()
    crew.order("kelly", "hooks off", "turn")
    until(lambda: hook.messages)
    later = senders()
    assert later
    crew.cli("down")
    assert not any(alive(sender.pid) for sender in later)


def test_a_message_on_its_way_when_the_watchdog_dies_is_not_sent_again(crew, webhook):
    hook = webhook()
    hook.answer.clear()
    crew.up({"kelly": fake("--do", "hooks off")}, watchdog={"grace": 1}, notify=[hook.url])
    until(lambda: hook.messages)
    before = crew.client.pid("watchdog")
    crew.cli("kill", "watchdog")
    until(lambda: crew.client.pid("watchdog") not in (None, before))
    throughout(QUIET, lambda: len(hook.messages) == 1)
    hook.answer.set()
    throughout(QUIET, lambda: len(hook.messages) == 1)


def test_a_new_watchdog_gives_no_all_clear_for_an_agent_that_is_still_down():
    team = Team(config="", state_dir="", agents={"kelly": Agent(name="kelly", command=("x",), cwd="/")})
    cards = CardStore(":memory:")
    for times in ((0, 60), (0,)):
        builder = TableBuilder()
        builder.on_roster(Roster({"kelly": WorkerStatus(state="down")}), 0)
        for now in times:
            builder.rows(team, now)
            cards.reconcile(CardPlanner(builder, cards).plan(team, now), builder.has_reported, now)
        assert [card.kind for card in cards.all_open()] == ["down"]


def test_a_url_that_is_down_or_hangs_delays_nothing_and_catches_up(crew, webhook):
    good, failing, hung = webhook(), webhook(), webhook()
    failing.status = 503
    hung.answer.clear()
    crew.env["PAGER_URL"] = failing.url
    crew.up({name: fake("--do", "hooks off") for name in ("kelly", "oscar")}, watchdog={"grace": 1})
    until(lambda: len(crew.client.cards()) == 2)
    crew.config["notify"] = [hung.url, "${PAGER_URL}", good.url]
    crew.save()
    crew.cli("reload")
    until(lambda: good.messages and hung.messages and len(failing.refused) >= 2)
    assert until(lambda: not (report := crew.client.status())["stale"] and report)["notify"][1] == {
        "name": "URL 2 (PAGER_URL)",
        "error": "the service answered HTTP 503",
        "waiting": 2,
    }
    hung.answer.set()
    shown = crew.cli("status")
    assert "Cannot notify URL 2 (PAGER_URL): the service answered HTTP 503" in shown

    for name in ("kelly", "oscar"):
        crew.order(name, "hooks on", "hook SessionStart")
    until(lambda: not crew.client.cards() and failing.refused[-1]["title"].startswith("Cleared"))
    assert crew.run("status", "--check").returncode == 1
    failing.status = 200
    until(lambda: crew.run("status", "--check").returncode == 0)
    assert [title.partition(":")[0] for title in failing.titles] == ["Cleared in team"]
    assert failing.messages[0]["message"].count("You had not been told") == 2
    assert all(part in good.titles[0] for part in ("Needs you", "Kelly", "Oscar"))

    shown += crew.cli("events") + "".join(log.read_text() for log in crew.state.glob("logs/*"))
    assert "Not sent to URL 2 (PAGER_URL)" in shown
    assert SECRET not in shown
    assert "127.0.0.1" not in shown


def test_the_supervisor_says_once_that_the_watchdog_will_not_stay_up(crew, webhook):
    hook = webhook()
    crew.up({"kelly": fake()}, notify=[hook.url])
    crew.cli("kill", "watchdog", "--for", "1h")
    until(lambda: not crew.client.pid("watchdog"))
    for path in crew.state.glob("sight.db*"):
        path.write_bytes(b"not a database" * 100)
    crew.cli("start", "watchdog")
    until(lambda: hook.messages)
    assert "watchdog will not stay up" in hook.messages[0]["message"]
    assert "sight.db is damaged" in hook.messages[0]["message"]
    for path in crew.state.glob("sight.db*"):
        path.unlink()
    crew.card("service_down")
    throughout(QUIET, lambda: hook.titles == ["Needs you in team: Watchdog (service down)"])


def test_the_supervisor_tells_once_of_a_watchdog_that_keeps_being_killed(crew, webhook):
    hook = webhook()
    crew.up({"kelly": fake()}, notify=[hook.url])
    pid = None
    for _ in range(5):
        pid = until(lambda pid=pid: (new := crew.client.pid("watchdog")) != pid and new)
        os.kill(pid, signal.SIGKILL)
    crew.card("keeps_restarting")
    until(lambda: hook.messages)
    throughout(QUIET, lambda: hook.titles == ["Needs you in team: Watchdog (keeps restarting)"])


def test_up_says_when_the_owner_is_out_of_reach(crew):
    crew.write({"kelly": fake()}, notify=["${NOT_SET_ANYWHERE}"])
    said = crew.cli("up", "--detach")
    assert "no way to reach you" in said
    assert "the variable NOT_SET_ANYWHERE is not set" in said


def test_notify_test_tries_each(crew, webhook):
    good, failing = webhook(), webhook()
    failing.status = 403
    crew.write({"kelly": fake()})
    assert "no way to reach you" in crew.refused("notify", "test")
    crew.env |= {"TOKEN": SECRET, "ODD": f"nonsense://{SECRET}"}
    crew.write({"kelly": fake()}, notify=[good.url.replace(SECRET, "${TOKEN}"), failing.url, "${ODD}"])
    result = crew.run("notify", "test")
    assert (result.returncode, result.stderr, good.titles) == (1, "", ["Test from team"])
    assert result.stdout.splitlines() == [
        "URL 1 (json): sent.",
        "URL 2 (json): failed, because the service answered HTTP 403.",
        f"URL 3 (ODD): failed, because {carriers.NOT_UNDERSTOOD}.",
    ]


def test_a_url_that_reload_adds_is_told_and_a_killed_service_leaves_no_sender(crew, webhook):
    old, new = webhook(), webhook()
    crew.up({"kelly": fake()}, notify=[old.url])
    crew.write({"kelly": fake()}, notify=[new.url])
    crew.cli("reload")
    crew.order("kelly", "hooks off", "turn")
    until(lambda: new.messages)
    assert not old.messages
    watchdog = psutil.Process(crew.client.pid("watchdog"))
    (sender,) = watchdog.children()
    assert SECRET not in f"{sender.cmdline()} {sender.environ()}"
    watchdog.kill()
    until(lambda: not alive(sender.pid))
