"""The sight and mail rules under any order of events."""

import itertools
import time
from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from inview.config.team import Agent, MailRules, Team
from inview.supervisor.bus import messages as m
from inview.supervisor.router.dispatcher import MailDispatcher
from inview.supervisor.storage import database
from inview.supervisor.storage.migrations import MAIL_MIGRATIONS
from inview.supervisor.watchdog.verdicts import weigh
from inview.workers.engines.facts import Call, Event, Hook, Prompted, Responded, ScreenState, ToolRan, TurnEnded
from inview.workers.sight.evidence import LONGEST_EXCUSE, EvidenceTracker

NAMES = ("michael", "kelly", "oscar")
AGENTS = {name: Agent(name=name, command=("x",), cwd="/", bridge="hooks", can_receive_inbox=True) for name in NAMES}


class Sight(RuleBasedStateMachine):
    """An engine whose hooks can die, and whose transcript is read late."""

    def __init__(self):
        super().__init__()
        self.evidence, self.now, self.ids = EvidenceTracker(AGENTS["kelly"]), 1.0, map(str, itertools.count())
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
        return weigh(self.evidence.summary(self.now), AGENTS["kelly"].watch).sight

    @invariant()
    def never_cries_wolf(self):
        past_every_excuse = self.turn and self.now - self.heard_at > LONGEST_EXCUSE
        assert self.sight == "in_sight" or past_every_excuse or not self.always_worked


class Mail(RuleBasedStateMachine):
    """Agents come and go, workers lose what they claimed, and the router restarts."""

    def __init__(self):
        super().__init__()
        self.team = Team(config="", state_dir="", agents=AGENTS, lead="michael", mail=MailRules(forward_after=60))
        self.connection = database.open_database(":memory:", MAIL_MIGRATIONS)
        self.dispatcher, self.skew = MailDispatcher(self.connection, self.team), 0
        self.rows = {name: m.Row(name=name, sight="in_sight") for name in NAMES}
        self.accepted, self.shown_to = {}, {}
        self.carrying, self.got = ({name: [] for name in NAMES} for _ in range(2))
        self.review()

    def review(self, lapsed=False):
        self.dispatcher.follow(self.team, {} if lapsed else dict(self.rows))
        self.dispatcher.review(time.time() + self.skew)

    @rule(
        name=st.sampled_from(NAMES), sight=st.sampled_from(["in_sight", "out_of_sight", "down", "stopped", "starting"])
    )
    def change(self, name, sight):
        self.rows[name] = m.Row(name=name, sight=sight, away=sight in ("out_of_sight", "down"))
        self.review()

    @rule(skew=st.sampled_from([0, 100]), lapsed=st.booleans())
    def time_passes(self, skew, lapsed):
        self.skew = skew
        self.review(lapsed)

    @rule()
    def restart_router(self):
        self.dispatcher = MailDispatcher(self.connection, self.team)
        self.review()

    @rule(name=st.sampled_from(NAMES))
    def send_twice(self, name):
        send = m.Send(str(len(self.accepted)), name, "Text.")
        (number,) = {self.dispatcher.accept("owner", send, time.time() + self.skew).id for _ in range(2)}
        self.accepted[number] = name

    @rule(name=st.sampled_from(NAMES))
    def claim(self, name):
        for letter in self.dispatcher.claim(name, m.Claim("", tuple(self.carrying[name]))).letters:
            assert self.dispatcher.rows[name].sight == "in_sight"
            assert self.shown_to.setdefault(letter.id, name) == name
            self.carrying[name].append(letter.id)

    @rule(name=st.sampled_from(NAMES), responded=st.booleans())
    def end_turn(self, name, responded):
        if responded:
            self.dispatcher.deliver(name, tuple(self.carrying[name]))
            self.got[name] += self.carrying[name]
        self.carrying[name] = []

    @invariant()
    def counts_agree(self):
        holders = self.connection.execute("SELECT holder FROM mail WHERE delivered_at IS NULL")
        assert +Counter(self.dispatcher.mail.depth) == Counter(row[0] for row in holders)

    def teardown(self):
        for name in NAMES:
            self.change(name, "in_sight")
        for name in NAMES:
            self.claim(name)
            self.end_turn(name, responded=True)
        self.connection.close()
        for number, name in self.accepted.items():
            assert [who for who in NAMES for got in self.got[who] if got == number] in ([name], ["michael"])
        for name in NAMES:
            own = [number for number in self.got[name] if self.accepted.get(number) == name]
            assert own == sorted(own)


TestSight, TestMail = Sight.TestCase, Mail.TestCase
