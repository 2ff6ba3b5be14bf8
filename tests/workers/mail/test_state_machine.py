"""The delivery state machine on its own, under any order of events."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from inview.config.bridges import BRIDGES
from inview.supervisor.bus.messages import Letter
from inview.workers.mail import events as e
from inview.workers.mail.delivery import ECHO_TIMEOUT, MOST_ENTERS, WAKE_LINE, Delivery


class Box:
    def __init__(self):
        self.text, self.busy = "", False

    def box_holds(self, line):
        return self.text == line

    def printed_since(self, moment):
        return bool(self.text)

    def obstacle(self, now, own_line=None):
        if self.busy:
            return "it is working"
        return "there is a draft" if self.text not in ("", own_line) else None


class AnyOrder(RuleBasedStateMachine):
    """A router that answers late or not at all, and an engine that may drop any turn."""

    @initialize(bridge=st.sampled_from(["hooks", "proxy"]), receipts=st.booleans())
    def start(self, bridge, receipts):
        self.replies = BRIDGES[bridge].replies
        self.delivery, self.box, self.now = Delivery(BRIDGES[bridge], True, 0.02, (), receipts), Box(), 1.0
        self.waiting, self.sent, self.asked = [], 0, []
        self.in_turn, self.model_had = [], []

    def handle(self, event):
        for action in self.delivery.handle(event, self.now):
            match action:
                case e.ClaimMail() | e.ReportDelivered():
                    self.asked.append(action)
                case e.HandOver(receiver, letters) if receiver(letters) and letters:
                    self.handle(e.Taken(letters, self.now))
                case e.WriteFile(letters):
                    self.handle(e.Filed(letters, " ".join(str(letter.id) for letter in letters) + "."))
                case e.TypeLine(line):
                    assert not self.box.obstacle(self.now)
                    self.box.text = line
                case e.PressEnter():
                    assert self.box.text and not self.box.busy and self.box.text != "draft"
                    self.begin_turn()

    def begin_turn(self):
        line, self.box.text, self.box.busy = self.box.text, "", True
        if self.replies:
            self.handle(e.PromptSeen())
            self.handle(e.ReplyAwaited(self.receive))
        else:
            self.in_turn = [line]
            self.handle(e.RequestSeen())

    def receive(self, letters):
        if self.box.busy:
            self.in_turn += [letter.id for letter in letters]
        return self.box.busy

    @rule()
    def send(self):
        self.sent += 1
        self.waiting.append(self.sent)

    @rule(seconds=st.sampled_from([0.05, 1, 400]))
    def tick(self, seconds):
        self.now += seconds
        self.handle(e.Offered(tuple(self.waiting)))
        self.handle(e.Tick(True, self.box))

    @precondition(lambda self: self.box.text in ("", "draft"))
    @rule(text=st.sampled_from(["", "draft"]))
    def owner_types(self, text):
        self.box.text = text

    @precondition(lambda self: self.asked)
    @rule(works=st.booleans())
    def router_answers(self, works):
        match self.asked.pop(0):
            case e.ClaimMail(skip):
                self.handle(e.Claimed(tuple(Letter(n, "owner", "") for n in self.waiting if works and n not in skip)))
            case e.ReportDelivered(ids):
                assert set(ids) <= set(self.model_had)
                if works:
                    self.waiting = [number for number in self.waiting if number not in ids]
                self.handle(e.Reported(ids, works))

    @precondition(lambda self: self.box.busy)
    @rule(responds=st.booleans(), receipt_first=st.booleans())
    def turn_ends(self, responds, receipt_first=True):
        shown, self.in_turn, self.box.busy = self.in_turn, [], False
        if self.replies:
            self.model_had += shown if responds else []
            events = [e.Received(tuple(shown)), e.ModelResponded() if responds else e.TurnDropped()]
            for event in events if receipt_first else reversed(events):
                self.handle(event)
            return
        if responds:
            self.model_had += map(int, shown[0].rstrip(".").split())
            self.handle(e.RequestAnswered(tuple(shown)))
        self.handle(e.RequestsEnded())

    def teardown(self):
        """Once all goes well, the model has had each letter once, in order."""
        if not hasattr(self, "box"):
            return
        self.box.text = self.box.text.replace("draft", "")
        for _ in range(20):
            self.tick(400)
            self.tick(0.05)
            while self.asked:
                self.router_answers(works=True)
            if self.box.busy:
                self.turn_ends(responds=True)
        assert (self.waiting, self.model_had) == ([], list(range(1, self.sent + 1)))


TestAnyOrder = AnyOrder.TestCase


@pytest.fixture
def delivery():
    delivery = Delivery(BRIDGES["hooks"], reads_screen=True, enter_delay=0.02)
    delivery.handle(e.Offered((1,)), 0)
    return delivery


def test_a_line_that_is_never_submitted_is_entered_three_times_and_tried_only_once_more(delivery):
    box, pressed_at = Box(), []
    assert delivery.handle(e.Tick(True, box), 0) == [e.TypeLine(WAKE_LINE)]
    box.text = WAKE_LINE
    for now in range(1, 100):
        if actions := delivery.handle(e.Tick(True, box), now):
            assert actions == [e.PressEnter()]
            pressed_at.append(now)
    firsts = pressed_at[::MOST_ENTERS]
    waits = [first - last - ECHO_TIMEOUT for first, last in zip(firsts[1:], pressed_at[2::MOST_ENTERS], strict=False)]
    assert (pressed_at[:MOST_ENTERS], waits) == ([1, 2, 3], [10])
    assert delivery.why_waiting == "it has not answered two wake lines"
    delivery.handle(e.SightRegained(), 100)
    assert delivery.handle(e.Tick(True, box), 100) == []
    delivery.handle(e.OwnerInsists(), 100)
    assert delivery.handle(e.Tick(True, box), 100) == [e.PressEnter()]


def test_a_record_from_before_the_handover_says_nothing_of_the_mail(delivery):
    delivery.handle(e.Taken((Letter(1, "owner", "Text."),), at=100), 0)
    assert delivery.handle(e.ModelResponded(at=99), 0) == delivery.handle(e.TurnDropped(at=99), 0) == []
    assert delivery.handle(e.ModelResponded(at=100), 0) == [e.ReportDelivered((1,))]


def test_mail_with_no_receipt_is_not_delivered_is_tried_twice_and_a_late_receipt_still_counts():
    delivery = Delivery(BRIDGES["hooks"], reads_screen=True, enter_delay=0.02, needs_receipts=True)
    delivery.handle(e.Offered((1,)), 0)
    for now in (0, 10):
        assert delivery.may_hand_over
        delivery.handle(e.Taken((Letter(1, "owner", "Text."),), at=0), now)
        assert delivery.handle(e.ModelResponded(), now) == delivery.handle(e.TurnDropped(), now) == []
        assert not delivery.has_mail
        assert delivery.handle(e.Tick(True, Box()), now + 3) == [e.JudgeReceipts((1,))]
        delivery.handle(e.Unconfirmed((1,)), now + 3)
    assert delivery.has_mail
    assert delivery.handle(e.Tick(True, Box()), 1000) == []
    assert delivery.handle(e.Received((1,)), 1001) == [e.ReportDelivered((1,))]


def test_lines_whose_requests_come_late_do_not_count_as_unanswered():
    delivery, box = Delivery(BRIDGES["proxy"], reads_screen=True, enter_delay=0), Box()
    for number, now in ((1, 0), (2, 100), (3, 200)):
        delivery.handle(e.Offered((number,)), now)
        delivery.handle(e.Filed((Letter(number, "owner", ""),), "line"), now)
        assert delivery.handle(e.Tick(True, box), now) == [e.TypeLine("line")]
        box.text = "line"
        assert delivery.handle(e.Tick(True, box), now) == [e.PressEnter()]
        box.text = ""
        delivery.handle(e.Tick(True, box), now + ECHO_TIMEOUT)
        delivery.handle(e.RequestSeen(), now + 8)
        delivery.handle(e.RequestAnswered(("line",)), now + 9)


def test_with_no_screen_rules_a_line_that_gets_no_echo_gets_no_enter_and_is_typed_again():
    delivery, box = Delivery(BRIDGES["hooks"], reads_screen=False, enter_delay=0), Box()
    delivery.handle(e.Offered((1,)), 0)
    keys = [action for now in range(16) for action in delivery.handle(e.Tick(True, box), now)]
    assert keys == [e.TypeLine(WAKE_LINE)] * 2
    box.text = WAKE_LINE
    assert delivery.handle(e.Tick(True, box), 16) == [e.PressEnter()]


def test_a_file_whose_mail_has_been_cancelled_is_not_named_again():
    delivery = Delivery(BRIDGES["proxy"], reads_screen=True, enter_delay=0)
    delivery.handle(e.Filed((Letter(1, "owner", ""),), "line"), 0)
    delivery.handle(e.Offered((2,)), 0)
    assert delivery.handle(e.Tick(True, Box()), 0) == [e.ClaimMail(())]


def test_cancelling_part_of_a_file_that_is_with_the_model_does_not_repeat_the_rest():
    delivery, box = Delivery(BRIDGES["proxy"], reads_screen=True, enter_delay=0), Box()
    delivery.handle(e.Filed((Letter(1, "owner", ""), Letter(2, "owner", "")), "line"), 0)
    delivery.handle(e.Offered((1, 2)), 0)
    box.text = "line"
    assert delivery.handle(e.Tick(True, box), 0) == [e.PressEnter()]
    box.text, box.busy = "", True
    for event in (e.RequestSeen(), e.Offered((2,)), e.Tick(True, box)):
        assert not delivery.handle(event, 1)
    assert delivery.handle(e.RequestAnswered(("line",)), 2) == [e.ReportDelivered((1, 2))]


def test_the_next_call_is_no_response_to_mail_that_followed_a_tool_until_it_has_a_receipt():
    delivery = Delivery(BRIDGES["hooks"], reads_screen=True, enter_delay=0, needs_receipts=True)
    delivery.handle(e.Offered((1, 2), urgent=(2,)), 0)
    assert delivery.handle(e.ReplyAwaited(bool, mid_turn=True), 0) == [e.ClaimMail((), only_urgent=True)]
    delivery.handle(e.Claimed(letters := (Letter(2, "owner", "Now."),)), 0)
    delivery.handle(e.Taken(letters, 0, mid_turn=True), 0)
    assert (delivery.has_mail, delivery.has_urgent_mail) == (True, False)
    assert delivery.handle(e.ModelResponded(), 1) == delivery.handle(e.Received((2,)), 60) == []
    assert delivery.handle(e.ModelResponded(), 61) == [e.ReportDelivered((2,))]


@pytest.mark.parametrize(("recorded_at", "judged_at"), [(None, 31), (-1, 31), (0.5, 4)])
def test_mail_that_followed_a_tool_is_not_repeated_while_the_transcript_lags(recorded_at, judged_at):
    delivery = Delivery(BRIDGES["hooks"], reads_screen=True, enter_delay=0, needs_receipts=True)
    delivery.handle(e.Offered((1,), urgent=(1,)), 0)
    delivery.handle(e.Taken((Letter(1, "owner", "Now."),), 0, mid_turn=True), 0)
    delivery.handle(e.ModelResponded(ends_turn=True), 1)
    if recorded_at:
        delivery.handle(e.AnswerRecorded(recorded_at), 2)
    assert delivery.handle(e.Tick(True, Box()), judged_at - 0.1) == []
    assert delivery.handle(e.Tick(True, Box()), judged_at) == [e.JudgeReceipts((1,))]
