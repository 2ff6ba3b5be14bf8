"""How verdicts and requests add up to cards."""

from inview.config.team import Agent, Team
from inview.supervisor.bus import messages as m
from inview.supervisor.bus.card_kinds import CardKind
from inview.supervisor.storage.card_store import CardStore
from inview.supervisor.watchdog.cards_from_verdicts import CardPlanner
from inview.supervisor.watchdog.table_builder import TableBuilder

AGENTS = {name: Agent(name=name, command=("x",), cwd="/", bridge="hooks") for name in ("kelly", "oscar")}
TEAM = Team(config="", state_dir="", agents=AGENTS)
BROKEN = m.Evidence(bridge_error="The first line.\nThe second line.")


class Watchdog:
    def __init__(self, cards=None):
        self.cards, self.builder = cards or CardStore(":memory:"), TableBuilder()
        self.planner = CardPlanner(self.builder, self.cards)
        self.workers_are("running")

    def workers_are(self, state):
        self.builder.on_roster(m.Roster({name: m.WorkerStatus(state=state, run="1") for name in AGENTS}), 0)

    def beat(self, name, **fields):
        self.builder.on_heartbeat(AGENTS[name], m.Heartbeat("1", **fields), 0)

    def mail_is_held(self, *texts):
        requests = tuple(m.CardRequest(CardKind.MAIL_HELD, "kelly", text) for text in texts)
        self.builder.on_mail_report(m.MailReport({}, requests))

    def only_text(self):
        self.builder.rows(TEAM, 0)
        self.cards.reconcile(self.planner.plan(TEAM, 0), self.builder.has_reported, 1)
        (card,) = self.cards.all_open()
        return card.text


def test_held_mail_joins_and_leaves_the_card_of_an_agent_that_went_down_unseen():
    watchdog = Watchdog()
    watchdog.beat("kelly", evidence=BROKEN)
    own = watchdog.only_text()
    watchdog.mail_is_held("One is stuck.")
    assert watchdog.only_text() == f"{own}\nOne is stuck."
    watchdog.workers_are("down")
    watchdog.mail_is_held("Two are stuck.")
    assert watchdog.only_text() == f"{own}\nTwo are stuck."
    watchdog.mail_is_held()
    assert watchdog.only_text() == own
    assert "The second line." in own


def test_a_new_watchdog_keeps_a_stored_card_and_lets_no_added_line_go_out_of_date():
    old = Watchdog()
    old.beat("kelly", evidence=BROKEN)
    old.mail_is_held("One is stuck.")
    stored = old.only_text()
    new = Watchdog(old.cards)
    new.mail_is_held("One is stuck.")
    assert [new.only_text(), new.only_text()] == [stored, stored]
    new.workers_are("down")
    new.mail_is_held("Two are stuck.")
    own, added = new.only_text().splitlines()
    assert (own.startswith("Kelly was out of sight"), added) == (True, "Two are stuck.")
    assert [(card.id, card.reason) for card in new.cards.all_open()] == [(1, "bridge_failed")]


def test_a_request_is_said_once_but_not_lost_for_being_part_of_another():
    watchdog = Watchdog()
    long, short = (m.CardRequest(CardKind.CAP, None, text) for text in ("At a cap. Raise it.", "At a cap."))
    watchdog.beat("kelly", card_requests=(long,))
    watchdog.beat("oscar", card_requests=(long, short))
    assert watchdog.only_text() == "At a cap. Raise it.\nAt a cap."


def test_each_lapse_gets_its_card_once_though_the_clock_has_been_set_back():
    watchdog, opened = Watchdog(), []
    for now, lapsed_at in ((9000, 0), (9001, 9001), (5000, 9001), (5001, 9001), (5002, 4000), (5003, 4000)):
        watchdog.beat("kelly", evidence=m.Evidence(hooks=1), lapsed_at=lapsed_at)
        watchdog.builder.rows(TEAM, 0)
        watchdog.cards.reconcile(watchdog.planner.plan(TEAM, 0), watchdog.builder.has_reported, now)
        opened.append(len(watchdog.cards.all_open()))
    assert opened == [0, 1, 0, 0, 1, 0]


def test_each_version_has_its_own_degraded_card_and_a_dismissed_one_comes_back_only_for_something_new():
    watchdog, weak = Watchdog(), (m.Weakness("screen", "No box."),)

    def open_cards(now, kelly, oscar):
        for name, version, degraded in (("kelly", "1.0", kelly), ("oscar", "2.0", oscar)):
            watchdog.beat(name, engine_version=version, degraded=degraded, tried=True, product="Coder")
        watchdog.builder.rows(TEAM, 0)
        watchdog.cards.reconcile(watchdog.planner.plan(TEAM, 0), watchdog.builder.has_reported, now)
        return watchdog.cards.all_open()

    first, second = open_cards(0, weak, weak)
    assert ("Coder 1.0" in first.text, "Coder 2.0" in second.text) == (True, True)
    watchdog.cards.change(first, dismissed=True)
    assert open_cards(1, (), ()) == []
    assert [(card.id, card.dismissed) for card in open_cards(10**6, weak, ())] == [(first.id, True)]
    graver = (m.Weakness("usage_records", "Not counted."),)
    assert [(card.id, card.dismissed) for card in open_cards(10**6, graver, ())] == [(first.id, False)]


def test_mail_for_an_agent_that_a_cap_has_paused_gets_no_second_card():
    watchdog = Watchdog()
    watchdog.beat("kelly", card_requests=(m.CardRequest(CardKind.CAP, None, "The team is at its cap."),))
    watchdog.mail_is_held("Mail waits until `inview resume kelly`.")
    assert watchdog.only_text() == "The team is at its cap."
    watchdog.beat("kelly", activity="paused")
    assert watchdog.only_text() == "Mail waits until `inview resume kelly`."


def test_only_an_agent_that_is_working_is_said_to_be():
    watchdog, unseen = Watchdog(), m.Evidence(hooks=1, missed=9)
    watchdog.beat("kelly", evidence=unseen, activity="working")
    assert watchdog.only_text().startswith("Kelly is working, but")
    watchdog.beat("kelly", evidence=unseen, activity="idle")
    assert watchdog.only_text().startswith("Kelly has done work, but")
