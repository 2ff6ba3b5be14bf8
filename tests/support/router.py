"""The router's rules and store with no process around them, on a clock that the test moves."""

import contextlib
import itertools

from msgspec.structs import replace

from inview.config.errors import UserError
from inview.config.team import Agent, MailRules, Team
from inview.supervisor.bus import messages as m
from inview.supervisor.router.dispatcher import MailDispatcher
from inview.supervisor.storage import database
from inview.supervisor.storage.migrations import MAIL_MIGRATIONS

HOLD = 60
STATES = {
    "in_sight": {"sight": "in_sight"},
    "starting": {"sight": "starting"},
    "stopped": {"sight": "stopped"},
    "restarting": {"sight": "down"},
    "crash_loop": {"sight": "down", "away": True},
    "out_of_sight": {"sight": "out_of_sight", "away": True},
    **{activity: {"sight": "in_sight", "activity": activity} for activity in ("paused", "blocked", "limited")},
}


def agent(name, **fields):
    return Agent(**{"name": name, "command": ("x",), "cwd": "/", "bridge": "hooks", "can_receive_inbox": True} | fields)


class InMemoryRouter:
    """The first name leads."""

    def __init__(self, *names, path=":memory:"):
        agents = {name: agent(name) for name in names}
        self.team = Team(config="", state_dir="", agents=agents, lead=names[0], mail=MailRules(HOLD))
        self._connection = database.open_database(path, MAIL_MIGRATIONS)
        self._states, self._keys, self._is_down = {}, map(str, itertools.count()), False
        self.restart()

    def close(self):
        self._connection.close()

    # What happens around it

    def restart(self):
        self.dispatcher, self._now = MailDispatcher(self._connection, self.team), 0
        self.wait(0)

    @contextlib.contextmanager
    def down(self):
        self._is_down = True
        yield
        self._is_down = False
        self.restart()

    def wait(self, seconds, lapsed=False):
        if self._is_down:
            return
        self._now += seconds
        rows = {name: m.Row(name=name, **STATES[self._states.get(name, "in_sight")]) for name in self.team.agents}
        self.dispatcher.follow(self.team, {} if lapsed else rows, self._now)
        self._commit(self.dispatcher.review)

    def set(self, name, state):
        self._states[name] = state
        self.wait(0)

    def configure(self, **fields):
        self.team = replace(self.team, **fields)
        self.wait(0)

    def add(self, name, **fields):
        """Add an agent, or change one."""
        joined = {} if name in self.team.agents else {name: next(self._keys)}
        self.configure(agents=self.team.agents | {name: agent(name, **fields)}, joined=self.team.joined | joined)

    def remove(self, name):
        agents = {other: entry for other, entry in self.team.agents.items() if other != name}
        self.configure(agents=agents, lead=None if self.team.lead == name else self.team.lead)

    # Requests

    def _commit(self, work, *arguments):
        try:
            with self._connection:
                result = work(*arguments)
                self.dispatcher.settle()
        except UserError:
            self.dispatcher.on_rollback()
            raise
        self.cards()
        return result

    def send(self, to, text="Text.", sender="owner", key=None, reply_to=None):
        return self._commit(self.dispatcher.accept, sender, m.Send(key or next(self._keys), to, text, reply_to)).id

    def park(self, to):
        """Store a reply that has reached the hop limit."""
        return self._commit(self.dispatcher.mail.add, None, "mail", "owner", to, "Text.", 25, "it is in a loop")

    def release(self, number):
        self._commit(self.dispatcher.release, number)

    def open(self, name, resumed=False, key=None):
        self._commit(self.dispatcher.open_conversation, name, m.Opening(key or next(self._keys), resumed))

    def carry_on(self, name):
        self._commit(self.dispatcher.accept, name, m.Send(next(self._keys), name, "Carry on.", kind="carry_on"))

    def task(self, action, sender="owner", **fields):
        order = m.TaskOrder(next(self._keys), action, **fields)
        return self._commit(self.dispatcher.carry_out_task_order, sender, order)

    def take_back(self, what, number):
        return self._commit(self.dispatcher.take_back, m.TakeBack(what, number))

    def claim(self, name, skip=()):
        return self._commit(self.dispatcher.claim, name, m.Claim("", tuple(skip))).letters

    def deliver(self, name, numbers):
        self._commit(self.dispatcher.deliver, name, tuple(numbers))

    def read(self, name):
        """Deliver all of an agent's mail, and return its texts."""
        letters = self.claim(name)
        self.deliver(name, [letter.id for letter in letters])
        return [letter.text for letter in letters]

    # What is stored

    def mail(self):
        return {row["id"]: row for row in self._connection.execute("SELECT * FROM mail ORDER BY id")}

    def tasks(self):
        return {row["id"]: row for row in self._connection.execute("SELECT * FROM tasks")}

    def cards(self):
        return [request for request in self.dispatcher.report(self._now).card_requests if request.ripe]
