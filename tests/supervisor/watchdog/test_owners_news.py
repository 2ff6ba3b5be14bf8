"""What the watchdog finds to notify of, in heartbeats and in a real mail.db."""

import contextlib
import time

import pytest
from msgspec.structs import replace

from inview.config.paths import Paths
from inview.supervisor.bus import messages as m
from inview.supervisor.watchdog.owners_news import OwnersNews
from inview.supervisor.watchdog.table_builder import TableBuilder
from support.router import InMemoryRouter


class Watch:
    def __init__(self, folder):
        paths, self.builder = Paths(str(folder)), TableBuilder()
        self.router = InMemoryRouter("michael", "kelly", path=paths.mail_db)
        self.news = OwnersNews(paths, self.builder)
        workers = {name: m.WorkerStatus(state="running") for name in self.router.team.agents}
        self.builder.on_roster(m.Roster(workers), 0)

    def beat(self, name, **fields):
        self.builder.on_heartbeat(self.router.team.agents[name], m.Heartbeat(run="", **fields), 0)

    def finish(self, name, attended=False, **fields):
        turn = replace(m.FinishedTurn(id="turn", at=time.time(), for_owner=True), **fields)
        self.beat(name, finished=turn, attended=attended)

    def work(self):
        self.builder.on_mail_report(self.router.dispatcher.report(0))
        return self.news.work(self.router.team)

    def answered(self):
        return {name: finish.is_answered for name, finish in self.work().finishes.items()}

    def texts(self):
        return [mail.text for mail in self.work().unread]


@pytest.fixture
def watch(tmp_path):
    watch = Watch(tmp_path)
    with contextlib.closing(watch.router):
        yield watch


@pytest.mark.parametrize("fields", [{"for_owner": False}, {"seen": True}, {"attended": True}])
def test_only_the_owners_work_that_they_have_not_seen_is_news(watch, fields):
    watch.finish("kelly")
    assert watch.answered() == {"kelly": False}
    watch.finish("kelly", **fields)
    assert watch.answered() == {}


def test_notify_done_spares_only_finishes(watch):
    watch.router.configure(notify_done=False)
    watch.finish("kelly")
    watch.router.send("owner", "Which\0 key?", sender="kelly")
    assert (watch.answered(), watch.texts()) == ({}, ["Which\0 key?"])


def test_a_reply_stands_for_its_own_turn_and_not_the_next(watch):
    watch.finish("kelly", replies=(watch.router.send("owner", sender="kelly"),))
    assert watch.answered() == {"kelly": True}
    watch.finish("kelly", id="next")
    assert watch.answered() == {"kelly": False}


@pytest.mark.parametrize(("creator", "is_answered"), [("owner", True), ("michael", False)])
def test_passing_on_and_reporting_count_only_for_the_owners_task(watch, creator, is_answered):
    watch.router.task("add", sender=creator, text="Audit.", to="michael")
    watch.router.task("assign", sender="michael", id=1, to="kelly")
    watch.finish("michael", assigned=(1,))
    assert watch.answered() == {"michael": is_answered}
    watch.router.task("done", sender="kelly", id=1)
    watch.finish("kelly", tasks=(1,))
    assert watch.answered()["kelly"] == is_answered


def test_a_dialog_waits_only_while_it_is_open_and_the_owner_is_elsewhere(watch):
    card = m.Card(id=7, agent="kelly", subject="kelly", kind="waiting_at_dialog", text="", opened_at=0, reason="first")

    def waiting(dialog_id, attended=False):
        watch.beat("kelly", dialog=dialog_id and m.Dialog(id=dialog_id, action="asks"), attended=attended)
        return watch.news.left_waiting([card])

    assert waiting("first") == {7}
    assert [waiting("first", attended=True), waiting("second"), waiting(None)] == [set()] * 3


def test_a_turn_from_before_the_database_was_moved_away_matches_no_new_mail(watch):
    watch.router.carry_on("kelly")
    watch.finish("kelly", replies=(1, watch.router.send("michael", sender="kelly")))
    assert watch.answered() == {"kelly": False}


def test_new_mail_is_found_when_the_router_dies_before_it_reports(watch):
    for text in ("First.", "Second."):
        number = watch.router.send("owner", text, sender="kelly")
        watch.router.restart()
        assert watch.texts() == [text]
        watch.router.dispatcher.mail.mark_read((number,))
