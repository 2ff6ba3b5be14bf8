"""The sight and mail rules under any order of events."""

import contextlib
import itertools
from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from inview.config.errors import UserError
from inview.supervisor.bus import messages as m
from inview.supervisor.router.mail_cards import CARD_AFTER
from inview.supervisor.router.mail_store import is_open
from inview.supervisor.watchdog.verdicts import weigh
from inview.workers.engines.facts import Call, Event, Hook, Prompted, Responded, ScreenState, ToolRan, TurnEnded
from inview.workers.sight.evidence import LONGEST_EXCUSE, EvidenceTracker
from support.router import HOLD, STATES, InMemoryRouter, agent

NAMES = ("michael", "kelly", "oscar")
KELLY = agent("kelly")


class Sight(RuleBasedStateMachine):
    """An engine whose hooks can die, and whose transcript is read late."""

    def __init__(self):
        super().__init__()
        self.evidence, self.now, self.ids = EvidenceTracker(KELLY), 1.0, map(str, itertools.count())
        self.evidence.on_transcript(readable=True)
        self.hooks_work = self.always_worked = True
        self.turn, self.turn_heard, self.tools, self.unread = None, False, {}, []
        self.unseen_since = None
        self.hook(Event.START)
        # A first turn proves the witness. Until then, it accuses only when there is no hook that could explain it.
        self.prompt()
        self.call_tool()
        self.finish(next(iter(self.tools)))
        self.end_turn()
        self.wait(1)

    def hook(self, event, call=None):
        self.now += 0.01
        if self.hooks_work:
            self.evidence.on_hook(Hook(event=event, name="", turn=self.turn, call=call), self.now, self.now)
            self.turn_heard, self.unseen_since, self.heard_at = True, None, self.now

    def write(self, kind, value, unseen=False):
        self.now += 0.01
        self.unread.append(kind(self.now, value))
        self.evidence.on_output(self.now)
        if unseen and self.unseen_since is None:
            self.unseen_since = self.now

    @rule(works=st.booleans())
    def switch(self, works):
        self.hooks_work = works
        self.always_worked &= works

    @precondition(lambda self: not self.turn)
    @rule()
    def prompt(self):
        self.turn, self.turn_heard = next(self.ids), False
        self.hook(Event.PROMPT)
        self.write(Prompted, self.turn)

    @precondition(lambda self: self.turn)
    @rule()
    def call_tool(self):
        self.write(Responded, self.turn, unseen=not self.turn_heard)
        self.tools[key := next(self.ids)] = self.hooks_work
        self.hook(Event.BEFORE_TOOL, Call(key, "Bash"))

    @precondition(lambda self: self.tools)
    @rule(data=st.data())
    def finish_tool(self, data):
        self.finish(data.draw(st.sampled_from(sorted(self.tools))))

    def finish(self, key):
        checked = self.tools.pop(key)
        self.hook(Event.AFTER_TOOL, Call(key, "Bash"))
        self.write(ToolRan, Call(key, "Bash"), unseen=not checked and not self.hooks_work)

    @precondition(lambda self: self.turn and not self.tools)
    @rule()
    def end_turn(self):
        self.write(Responded, self.turn, unseen=not self.turn_heard)
        self.hook(Event.TURN_END)
        self.write(TurnEnded, "done")
        self.turn = None

    @rule(seconds=st.sampled_from([1, 4, 200, 1200]))
    def wait(self, seconds):
        for record in self.unread:
            self.evidence.on_record(record, self.now)
        self.unread.clear()
        for _ in range(seconds):
            self.now += 1
            self.evidence.on_screen(ScreenState("working" if self.turn else "idle"), self.now, 1)
            self.evidence.on_output(self.now)
        if self.unseen_since is not None and seconds > 3:
            assert self.sight == "out_of_sight"

    @property
    def sight(self):
        return weigh(self.evidence.summary(self.now), KELLY.watch).sight

    @invariant()
    def never_cries_wolf(self):
        past_every_excuse = self.turn and self.now - self.heard_at > LONGEST_EXCUSE
        assert self.sight == "in_sight" or past_every_excuse or not self.always_worked


names = st.sampled_from(NAMES)


class Mail(RuleBasedStateMachine):
    """Agents come and go and are removed, workers lose what they claimed, and the router restarts or is down."""

    def __init__(self):
        super().__init__()
        self.router = InMemoryRouter(*NAMES)
        self.lives = dict.fromkeys(NAMES, 0)  # A name that is removed begins another life.
        self.meant_for = {}  # by id, a name and its life
        self.shown_to, self.got = {}, Counter()
        self.never_again = set()
        self.carrying = {name: [] for name in NAMES}

    def is_member(self, name):
        return name in self.router.team.agents

    @rule(name=names, state=st.sampled_from(sorted(STATES)))
    def change(self, name, state):
        self.router.set(name, state)

    @rule(seconds=st.sampled_from([1, HOLD]), lapsed=st.booleans())
    def time_passes(self, seconds, lapsed):
        self.router.wait(seconds, lapsed)

    @rule(name=names, state=st.sampled_from(sorted(STATES)))
    def change_with_mail_waiting(self, name, state):
        self.send_twice("owner", name)
        self.change(name, state)

    @rule()
    def restart_router(self):
        self.router.restart()

    @rule(name=names, while_down=st.booleans(), comes_back=st.booleans())
    def remove(self, name, while_down, comes_back):
        if not self.is_member(name) or len(self.router.team.agents) == 1:
            return
        self.lives[name] += 1
        self.carrying[name] = []
        with self.router.down() if while_down else contextlib.nullcontext():
            self.router.remove(name)
            if comes_back:
                self.router.add(name)

    @rule(name=names, takes_mail=st.booleans())
    def add_or_change(self, name, takes_mail):
        self.router.add(name, can_receive_inbox=takes_mail)

    @rule(name=st.none() | names)
    def change_lead(self, name):
        self.router.configure(lead=name if self.is_member(name) else None)

    @rule(sender=st.sampled_from(["owner", *NAMES]), name=names)
    def send_twice(self, sender, name):
        if self.is_member(name) and (sender == "owner" or self.is_member(sender)):
            key = f"key {len(self.meant_for)}"
            (number,) = {self.router.send(name, sender=sender, key=key) for _ in range(2)}
            self.meant_for[number] = name, self.lives[name]

    @rule(name=names)
    def send_at_the_hop_limit(self, name):
        if self.is_member(name):
            self.meant_for[self.router.park(name)] = name, self.lives[name]

    @rule()
    def release(self):
        for parked in self.router.dispatcher.mail.parked[:1]:
            self.router.release(parked.id)

    @rule(name=names, resumed=st.booleans())
    def start_run(self, name, resumed):
        if self.is_member(name):
            self.carrying[name] = []
            self.router.open(name, resumed)
            self.router.carry_on(name)

    @rule(name=names)
    def add_task(self, name):
        with contextlib.suppress(UserError):
            self.router.task("add", text="Work.", to=name)

    @precondition(lambda self: self.router.tasks())
    @rule(data=st.data(), action=st.sampled_from(["assign", "done", "rm"]), name=names)
    def change_task(self, data, action, name):
        number = data.draw(st.sampled_from(sorted(self.router.tasks())))
        with contextlib.suppress(UserError):
            if action == "rm":
                self.router.take_back("task", number)
            else:
                self.router.task(action, id=number, to=name)

    @precondition(lambda self: self.router.mail())
    @rule(data=st.data())
    def cancel(self, data):
        number = data.draw(st.sampled_from(sorted(self.router.mail())))
        assert self.router.take_back("mail", number).in_time == (number not in self.shown_to)
        self.never_again.add(number)

    @rule(name=names)
    def claim(self, name):
        letters = self.router.claim(name, self.carrying[name])
        sent = [letter.id for letter in letters if letter.id in self.meant_for]
        assert sent == sorted(sent)
        for letter in letters:
            assert self.router.dispatcher.rows[name].sight == "in_sight"
            assert letter.id not in self.never_again
            # It reaches a second agent only once the first has left, and then says so.
            earlier, life = self.shown_to.get(letter.id, (name, self.lives[name]))
            self.shown_to[letter.id] = name, self.lives[name]
            recipient, recipients_life = self.meant_for.get(letter.id, (None, None))
            if (earlier, life) != self.shown_to[letter.id]:
                assert life < self.lives[earlier]
                assert name == recipient or "may have begun" in letter.forwarded
            if name == recipient:
                assert self.lives[name] == recipients_life
            elif recipient:
                assert letter.forwarded
            self.carrying[name].append(letter.id)

    @rule(name=names, responded=st.booleans())
    def end_turn(self, name, responded):
        if responded:
            self.router.deliver(name, self.carrying[name])
            self.got.update(self.carrying[name])
            self.never_again.update(self.carrying[name])
        self.carrying[name] = []

    @invariant()
    def counts_agree(self):
        waiting = [row for row in self.router.mail().values() if is_open(row)]
        store = self.router.dispatcher.mail
        assert +Counter(store.depth) == Counter(row["holder"] for row in waiting if not row["parked"])
        assert sorted(parked.id for parked in store.parked) == [row["id"] for row in waiting if row["parked"]]

    @invariant()
    def no_open_task_is_with_an_agent_that_has_left(self):
        for task in self.router.tasks().values():
            assert task["state"] != "open" or task["assignee"] is None or self.is_member(task["assignee"])

    @rule()
    def all_mail_has_a_route_or_a_card(self):
        """Once nothing has changed for long enough. inview's own notices may wait for an agent that will be back."""
        self.router.wait(0)
        for seconds in (HOLD, CARD_AFTER):
            self.router.wait(seconds)
        cards, rows = self.router.cards(), self.router.dispatcher.rows
        offers = self.router.dispatcher.take_offers(repeat_all=True)
        for number, mail in self.router.mail().items():
            holder = mail["holder"]
            if not is_open(mail) or number in offers.get(holder, m.Waiting(())).ids:
                continue
            if mail["parked"]:
                assert any(f"--release {number}`" in card.text for card in cards)
            elif mail["kind"] != "mail":
                assert self.router.team.agents[holder].can_receive_inbox
            elif not any(holder == (card.subject or card.agent) and card.kind != "mail_loop" for card in cards):
                assert rows[holder].activity in ("blocked", "limited")  # Their workers ask for cards.

    def teardown(self):
        with contextlib.closing(self.router):
            self.all_mail_has_a_route_or_a_card()
            self.router.add("pam")
            self.router.configure(lead="pam")
            self.lives["pam"], self.carrying["pam"] = 0, []
            while self.router.dispatcher.mail.parked:
                self.release()
            for name in self.router.team.agents:
                self.router.add(name)
                self.router.set(name, "in_sight")
            for name in self.router.team.agents:
                self.claim(name)
                self.end_turn(name, responded=True)
            assert not [number for number, mail in self.router.mail().items() if is_open(mail)]
            assert set(self.meant_for) <= self.never_again
            assert set(self.got.values()) <= {1}


TestSight, TestMail = Sight.TestCase, Mail.TestCase
TestMail.settings = settings(max_examples=150)
