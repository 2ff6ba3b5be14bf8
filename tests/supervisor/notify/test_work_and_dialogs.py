"""Notices of dialogs, finished work and the inbox."""

import shlex
import time

import pytest

from inview.supervisor.bus.messages import Card, FinishedTurn
from inview.supervisor.client import actions
from inview.supervisor.notify import notices, notifier, work_notices
from inview.supervisor.notify.destinations import Destination
from inview.supervisor.notify.work_notices import Finish, Unread, Work
from support.crew import fake, until
from support.team_tools import tool_step

TICK = 0.5


class Phone:
    """A real channel on the test's clock. Each try ends at once."""

    def __init__(self, folder):
        self.folder, self.now, self.is_reachable, self.tries, self.heard = str(folder), 1000.0, True, 0, []
        self.cards, self.attended, self.unread, self.finishes, self.working = [], False, [], {}, set()
        self._last_id = 0
        self.restart()

    def restart(self):
        self.channel = notifier.Channel(Destination("URL 1", "json://x"), self.folder, self, lambda *_: None)

    def time(self):
        return self.now

    def send(self, _, job, lock):
        self.tries += 1
        if self.is_reachable:
            self.heard.append(job.notice)
            notifier.replace_file(job.receipt[0], notifier.msgspec.json.encode(job.receipt[1]))
        return Attempt(None if self.is_reachable else "it is down")

    def after(self, seconds):
        """The titles that arrive in that time."""
        before = len(self.heard)
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            waiting = frozenset(() if self.attended else (card.id for card in self.cards))
            work = Work(self.unread, self.finishes, frozenset(self.working))
            self.channel.step(notifier.News(self.cards, waiting, work), "shop", self.now)
        return [notice.title for notice in self.heard[before:]]

    def dialog(self, dialog_id):
        self._last_id += 1
        fields = {"kind": "waiting_at_dialog", "subject": "kelly", "reason": dialog_id, "opened_at": self.now}
        self.cards = [Card(id=self._last_id, agent="kelly", text=f"Kelly asks {dialog_id}.", **fields)]

    def mail(self, sender, text="Which key?", is_report=False):
        self._last_id += 1
        self.unread.append(Unread(self._last_id, self.now, sender, is_report, text))

    def finish(self, agent, message="All is well.", is_answered=False):
        self.working.discard(agent)
        self.finishes[agent] = Finish(FinishedTurn(id=str(self.now), at=self.now, message=message), is_answered)


class Attempt:
    def __init__(self, error):
        self.error = error

    def wait(self, _):
        return True


@pytest.fixture
def phone(tmp_path, monkeypatch):
    phone = Phone(tmp_path)
    monkeypatch.setattr(notifier, "time", phone)
    phone.after(1)
    return phone


ASKS = ["Needs you in shop: Kelly (waiting at dialog)"]


def test_each_dialog_is_told_once_at_ten_seconds_and_never_cleared(phone):
    for dialog_id in ("first", "second"):
        phone.dialog(dialog_id)
        assert [phone.after(9.5), phone.after(TICK)] == [[], ASKS]
        phone.restart()
        phone.dialog(dialog_id)  # Its card opens anew, as after a pause.
        assert phone.after(30) == []
        phone.cards[0].closed_at = phone.now
        assert phone.after(30) == []
    assert phone.heard[1] == notices.Notice(ASKS[0], "Kelly asks second.", urgent=True)


def test_a_dialog_is_told_when_the_owner_leaves_it_open(phone):
    phone.attended = True
    phone.dialog("first")
    assert phone.after(60) == []
    phone.attended = False
    assert phone.after(TICK) == ASKS


def test_a_dialog_that_was_answered_during_an_outage_is_no_news(phone):
    phone.is_reachable = False
    phone.dialog("first")
    phone.after(30)
    phone.cards[0].closed_at, phone.is_reachable = phone.now, True
    assert (phone.after(400), phone.channel.status.error) == ([], None)


def test_agents_that_finish_together_make_one_calm_message(phone):
    phone.finish("kelly", "Paid.\x1b[2J")
    phone.after(4)
    phone.finish("oscar", "")
    phone.mail("toby", "x" * 2001)
    assert phone.after(2) == ["Done in shop: Kelly, Oscar; mail from Toby"]
    body = f"Kelly has finished: Paid.\\x1b[2J\n\nOscar has finished.\n\nToby writes: {'x' * 2000}…"
    assert (phone.heard[0].body, phone.heard[0].urgent) == (body, False)
    phone.restart()
    assert phone.after(60) == []


@pytest.mark.parametrize("turn_goes_on", [0, 3, 9, 11, 120])
def test_a_report_and_the_end_of_its_turn_make_one_message(phone, turn_goes_on):
    phone.working.add("kelly")
    phone.mail("kelly", "Task 1 is done.", is_report=True)
    assert len(phone.after(turn_goes_on)) == (turn_goes_on > 10)
    phone.finish("kelly", is_answered=True)
    phone.after(60)
    (notice,) = phone.heard
    assert (notice.title, "All is well." in notice.body) == ("Done in shop: Kelly", turn_goes_on < 10)


def test_what_is_read_in_time_or_older_than_the_destination_is_not_told(phone, tmp_path):
    phone.mail("kelly", is_report=True)
    phone.finish("kelly", is_answered=True)
    phone.after(2)
    phone.unread.clear()
    assert phone.after(60) == []
    phone.mail("kelly")
    phone.finish("oscar")
    phone.folder = str(tmp_path / "new")
    phone.restart()
    assert phone.after(60) == []
    phone.now -= 3600
    phone.finish("oscar")
    assert phone.after(6) == ["Done in shop: Oscar"]


def test_unread_mail_is_not_told_again_after_the_clock_is_set_back(phone):
    phone.now += 600
    phone.mail("kelly", "Before.")
    phone.after(6)
    phone.now -= 300
    phone.mail("kelly", "After.")
    phone.after(60)
    assert [notice.body for notice in phone.heard] == ["Kelly writes: Before.", "Kelly writes: After."]


def test_work_and_cards_both_outlast_an_outage_and_a_restart(phone):
    phone.is_reachable = False
    phone.finish("kelly")
    phone.dialog("first")
    for _ in range(300):
        phone.mail("oscar")
        phone.after(1)
    assert phone.tries < 60
    assert phone.channel.status.waiting == 302
    phone.restart()
    phone.is_reachable = True
    assert phone.after(400) == [*ASKS, "Done in shop: Kelly; mail from Oscar"]
    assert phone.heard[1].body.endswith("Oscar has sent 297 more messages: `inview inbox`")


def test_a_flood_makes_few_messages_and_holds_up_nothing_else(phone):
    for _ in range(80):
        phone.mail("kelly")
        phone.after(10)
    assert len(phone.heard) == work_notices.FLOOD
    phone.restart()
    phone.mail("oscar")
    assert phone.after(6) == ["Mail in shop: Oscar"]
    assert phone.after(work_notices.FLOOD_PAUSE) == ["Mail in shop: Kelly"]
    phone.mail("kelly", is_report=True)
    assert phone.after(6) == ["Done in shop: Kelly"]
    phone.unread.clear()
    phone.mail("kelly")
    assert phone.after(6) == ["Mail in shop: Kelly"]


def plan(crew, name, *steps):
    crew.order(name, shlex.join(["plan", *steps]))


def test_one_message_for_a_task_one_for_a_question_and_none_for_a_prompt_answered_at_once(
    crew, webhook, record_property
):
    hook = webhook()
    crew.up({name: fake() for name in ("michael", "kelly", "oscar", "toby")}, lead="michael", notify=[hook.url])
    keyboard = crew.keyboard("toby")
    keyboard.resize(80, 24)
    keyboard.press(b"\x15")
    crew.reaches("toby", attended=True)
    crew.order("toby", "turn ask:true")
    crew.card("waiting_at_dialog")
    keyboard.press(b"\r")
    until(lambda: crew.desk("toby").journal("end") and not crew.client.cards())

    # Oscar's 10 s begin last, so a message about Toby's prompt would come before his.
    crew.order("oscar", "turn 'ask:make deploy'")
    card = crew.card("waiting_at_dialog", "make deploy")
    plan(crew, "michael", tool_step("task_assign", id=1, to="kelly"))
    plan(crew, "kelly", tool_step("task_done", id=1, text="All is well."), tool_step("send_mail", to="toby", text="Hi"))
    actions.task(crew.client, "add", text="Audit.", to="michael")
    until(lambda: any("Needs you" in title for title in hook.titles))
    record_property("s from a dialog to its message", time.time() - card["opened_at"])
    for name in ("michael", "kelly"):
        crew.reaches(name, done=True)
    until(lambda: len(hook.messages) >= 2 and not crew.client.status()["notify"][0]["waiting"])
    texts = {message["title"]: message["message"] for message in hook.messages}
    assert sorted(hook.titles) == ["Done in team: Kelly", "Needs you in team: Oscar (waiting at dialog)"]
    assert "Task 1 is done: Audit.\n\nAll is well." in texts["Done in team: Kelly"]
    assert "make deploy" in texts["Needs you in team: Oscar (waiting at dialog)"]
