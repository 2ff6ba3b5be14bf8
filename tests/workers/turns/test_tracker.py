"""Which turns count as finished, whose work they were, and which answer belongs to which mail."""

import time

import pytest

from inview.config.paths import Paths
from inview.supervisor.bus import messages as m
from inview.workers.engines.facts import Call, Event, Hook, Prompted, Responded, TurnEnded
from inview.workers.mail.delivery import WAKE_LINE
from inview.workers.turns.history import MOST_TURNS, TurnHistory
from inview.workers.turns.store import TurnStore
from inview.workers.turns.tracker import TurnTracker

CARRY_ON = m.Letter(90, "inview", "Carry on.", kind="carry_on")


class Agent:
    def __init__(self, folder, has_transcript=True):
        self.store, self._has_transcript, self._now = TurnStore(Paths(str(folder)), "ann"), has_transcript, 0
        (folder / "agents/ann").mkdir(parents=True)
        self._start()

    def _start(self):
        self.turns = TurnTracker(TurnHistory(self.store), self._has_transcript, reports=True)

    def restart(self, carries_on):
        self.log()
        self._start()
        self.turns.on_started(carries_on)

    def hook(self, event, **fields):
        self.turns.on_hook(Hook(event=event, name="", **fields))

    def record(self, kind, *fields):
        self.turns.on_record(kind(time.time(), *fields))

    def prompt(self, text):
        self.turns.on_owner_keys(b"\r", at_dialog=False)
        self.hook(Event.PROMPT, prompt=text)

    def wake(self, *letters):
        self.turns.on_wake_line()
        self.hook(Event.PROMPT, prompt=WAKE_LINE)
        if letters:
            self.hand(*letters)

    def hand(self, *letters):
        self.turns.on_mail(letters, by_line=False)

    def says(self, message, **fields):
        self.hook(Event.TURN_END, message=message, **fields)

    def rests(self, activity="idle", seconds=5):
        for _ in range(2):
            self.turns.step(activity, self._now, mail_is_due=False)
            self._now += seconds
        return self.turns.history.finished()

    def log(self):
        self.turns.history.save(self.turns.open_work, has_gone=False)
        return self.store.load()

    def answer_to(self, number):
        return self.store.message(self.log().answering(number).id)


@pytest.fixture
def ann(tmp_path):
    return Agent(tmp_path)


def owners(number, text="Mend it."):
    return m.Letter(number, "owner", text)


def bobs(number):
    return m.Letter(number, "bob", "How is it going?")


def test_a_wake_line_with_no_mail_is_no_work_and_hides_no_answer(ann):
    ann.prompt("Mend it.")
    ann.says("Mended.")
    before = ann.rests()
    ann.wake()
    assert ann.turns.job is None
    ann.says("Nothing to do.")
    assert ann.rests() == before
    assert (before.message, before.for_owner, before.seen) == ("Mended.", True, False)


@pytest.mark.parametrize("in_the_same_turn", [True, False])
def test_a_teammates_mail_does_not_hide_the_answer_to_the_owner(ann, in_the_same_turn):
    ann.wake(owners(1))
    ann.says("Shall I delete it?")
    if in_the_same_turn:
        ann.hand(bobs(2))
    else:
        ann.rests()
        ann.wake(bobs(2))
    assert ann.turns.job == "From Bob: How is it going?"
    ann.says("Fine, thanks.")
    finished = ann.rests()
    assert (finished.message, finished.for_owner, finished.seen) == ("Shall I delete it?", True, False)
    ann.log()
    ann.turns.history.on_seen(finished.id)
    assert (ann.rests().message, ann.rests().for_owner) == ("Fine, thanks.", False)


def test_the_owners_next_work_counts_as_looking_and_so_does_being_there(ann):
    ann.wake(owners(1))
    ann.says("One.")
    ann.hand(owners(2))
    assert ann.rests("working").seen
    ann.turns.history.on_attended(True)
    ann.says("Two.")
    assert ann.rests().seen
    assert (ann.answer_to(1), ann.answer_to(2)) == ("One.", "Two.")


@pytest.mark.parametrize(("took", "was_read", "is_seen"), [(120, False, False), (5, False, True), (120, True, True)])
def test_an_answer_given_after_the_owner_walked_away_is_news_again(ann, took, was_read, is_seen):
    history = ann.turns.history
    history.on_attended(True)
    ann.prompt("Mend it.")
    ann.says("Mended.")
    turn = ann.rests()
    assert turn.seen
    if was_read:
        history.on_seen(turn.id)
    history.on_walked_away(last_sign_at=turn.at - took)
    assert ann.rests().seen == is_seen


def test_a_turn_that_another_hook_continues_ends_with_its_last_words(ann):
    ann.wake(owners(1))
    ann.says("Too soon.")
    assert not ann.rests("working")
    ann.hook(Event.PROMPT, prompt="The owner's hook says to run the tests.")
    ann.says("The tests pass.")
    assert ann.rests().message == ann.answer_to(1) == "The tests pass."


@pytest.mark.parametrize(("event", "outcome"), [(Event.INTERRUPTED, "interrupted"), (Event.TURN_FAILED, "failed")])
def test_a_turn_that_is_cut_short_is_not_finished(ann, event, outcome):
    ann.prompt("Mend it.")
    ann.record(Responded, None)
    ann.hook(event)
    ann.record(TurnEnded, "done", "I will look.")  # Claude Code records how long even such a turn took.
    assert not ann.rests()
    assert (ann.turns.job, ann.log().ended[0].outcome) == (None, outcome)


@pytest.mark.parametrize("first", [Prompted, Responded])
def test_the_transcript_stands_in_for_missing_hooks(ann, first):
    ann.turns.on_owner_keys(b"\r", at_dialog=False)
    ann.record(first, None)
    ann.record(Responded, None)
    ann.record(TurnEnded, "done", "Looking.")
    ann.record(Responded, None)
    ann.record(TurnEnded, "done", "Mended.")
    assert (ann.rests().message, ann.rests().for_owner) == ("Mended.", True)


@pytest.mark.parametrize(("keys", "is_finished"), [(b"", True), (b"\x1b", False)])
def test_with_no_transcript_and_no_end_hook_only_the_owners_keys_tell(tmp_path, keys, is_finished):
    ann = Agent(tmp_path, has_transcript=False)
    ann.prompt("Mend it.")
    if keys:
        ann.turns.on_owner_keys(keys, at_dialog=False)
    assert bool(ann.rests()) == is_finished


def test_a_message_that_is_recorded_after_the_next_mail_goes_to_its_own_turn(ann):
    ann.wake(owners(1))
    said_at = time.time()
    ann.says(None)
    ann.hand(owners(2))
    ann.turns.on_record(TurnEnded(said_at, "done", "One."))
    ann.says("Two.")
    ann.rests()
    assert (ann.answer_to(1), ann.answer_to(2)) == ("One.", "Two.")


@pytest.mark.parametrize("setback", ["restart", "limit", "long hold"])
def test_work_that_is_carried_on_is_still_the_owners(ann, setback):
    ann.wake(m.Letter(1, "owner", "Task 7 is yours.\n\nMend it.", task=7))
    ann.turns.on_tool_used(m.TaskOrder("key", "done", 7), m.Done())
    ann.turns.on_tool_used(m.TaskOrder("key", "done", 8), m.Refused("No."))
    if setback == "limit":
        ann.hook(Event.TURN_FAILED)
        ann.rests("limited")
    else:
        ann.restart(carries_on=True)
    ann.rests(seconds=100 if setback == "long hold" else 5)
    ann.wake(CARRY_ON)
    assert ann.turns.job == "Task 7: Mend it."
    ann.says("Mended.")
    assert (ann.rests().for_owner, ann.rests().tasks, ann.answer_to(1)) == (True, (7,), "Mended.")


def test_mail_that_is_handed_over_again_was_not_answered_before(ann):
    ann.wake(owners(1))
    ann.says("I have no mail.")
    ann.rests()
    ann.wake(owners(1))
    assert not ann.log().answering(1)


def test_a_subagents_report_goes_on_with_the_work_that_began_it(ann):
    ann.prompt("Mend it.")
    ann.says("I have asked for help.", background=True)
    ann.rests()
    for for_owner in (True, False):
        ann.turns.history.on_seen(ann.rests().id)
        ann.hook(Event.PROMPT, prompt="<task-notification>", by_engine=True)
        assert ann.turns.job == ("Mend it." if for_owner else None)
        ann.says("Mended.")
        assert ann.rests().for_owner == for_owner


def test_old_turns_are_dropped_but_not_an_unseen_answer_and_any_text_is_stored(ann, tmp_path):
    ann.prompt("Mend \ud83d it.")
    ann.says("Half \ud83d a pair.")
    for number in range(MOST_TURNS + 5):
        ann.hand(bobs(number))
        ann.says("Fine.")
        ann.log()
    ann.rests()
    ann.restart(carries_on=False)
    assert ann.rests().message == "Half \ufffd a pair."
    assert len(list(tmp_path.glob("agents/ann/answers/*"))) == MOST_TURNS + 1


@pytest.mark.parametrize("is_lifted", [False, True])
def test_work_that_a_cap_cuts_short_is_not_finished(ann, is_lifted):
    ann.wake(owners(1))
    ann.turns.on_tool_decided(at_cap=True)
    if is_lifted:
        ann.turns.on_tool_decided(at_cap=False)
    ann.says("I have stopped.")
    assert bool(ann.rests("idle" if is_lifted else "limited")) == is_lifted
    assert ann.log().answering(1).outcome == ("done" if is_lifted else "capped")


def owners_task(number):
    return m.Letter(number, "owner", f"Task {number} is yours.\n\nMend it.", task=number)


@pytest.mark.parametrize(
    ("letters", "steps", "closing"),
    [
        ([owners(1)], "Bash reply", ((), (9,))),
        ([owners(1)], "reply Bash", ((), ())),
        ([owners(1)], "reply mcp__inview__send_mail mcp_inview_reply inview-task_list inview_list_team", ((), (9,))),
        ([owners(1)], "reply urgent", ((), ())),
        ([owners(1)], "Bash report", ((7,), ())),
        ([owners_task(7)], "reply Bash report TodoWrite", ((7,), ())),
        ([owners_task(7)], "report urgent Bash", ((), ())),
        ([owners_task(7), owners_task(8)], "report Bash", ((), ())),
        ([owners_task(7), owners(1)], "report Bash", ((), ())),
    ],
)
def test_mail_or_a_report_stands_for_the_finish_only_if_it_closed_the_work(ann, letters, steps, closing):
    ann.wake(*letters)
    for step in steps.split():
        if step == "reply":
            ann.turns.on_tool_used(m.Send("key", "owner", "On it."), m.Accepted(9, "owner", "queued", ""))
        elif step == "report":
            ann.turns.on_tool_used(m.TaskOrder("key", "done", 7), m.Done())
        elif step == "urgent":
            ann.hand(owners(2))
        else:
            ann.hook(Event.BEFORE_TOOL, call=Call("key", step))
    ann.says("Mended.")
    assert (ann.rests().tasks, ann.rests().replies) == closing
