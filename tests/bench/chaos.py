"""Random faults while mail flows. This records the facts, and `chaos_rules.py` judges them.

The engines' own journals, not inview's records, say what arrived. The seed fixes the faults and the messages, but it
cannot fix how the machine schedules them.
"""

import contextlib
import os
import pprint
import random
import re
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from inview.config.errors import UserError
from inview.config.names import SERVICES
from inview.supervisor.bus.messages import Send, TaskOrder
from inview.supervisor.client.client import Client
from support.crew import fake, until

from . import chaos_rules
from .chaos_rules import CONFIRM, Arrival, Card, Facts, Letter, Opening, Outage
from .tools import names, scratch_crew


class Size(NamedTuple):
    agents: int
    messages: int
    faults: int


FULL, QUICK = Size(20, 10_000, 500), Size(8, 500, 40)
PACE = 0.25  # mean seconds between faults
FAULT_WEIGHTS = {
    "engine": 25,
    "worker": 25,
    "broker": 7,
    "watchdog": 7,
    "router": 7,
    "supervisor": 4,
    "together": 10,
    "hooks": 15,
}
HANG = 3600  # a SIGSTOP that lasts until inview replaces the process
LONGEST_FREEZE = 6
CARD_TIMEOUT = 30  # Only an outage that inview misses lasts this long.
TEMPTATION = 1.5  # how long an agent stays out of sight once work has been offered to it
SETTLE_TIMEOUT = 150
LINGERING_CARDS = ("keeps_restarting",)  # It clears only once a run has lasted for minutes.
ORDERED_PROMPT = "Do some work."  # the fake engine's prompt for `turn`; any other was typed by inview
MAIL_IN_JOURNAL = re.compile(r"\[inview mail (\d+) from the owner.*\]\n(.*)")


class Chaos:
    def __init__(self, crew, seed, size):
        self.crew, self.size, self.seed = crew, size, seed
        self.names = names(size.agents)
        self.may_be_struck = self.names[:-1]  # The last agent meets only faults in services.
        self.may_lose_hooks = self.names[: size.agents // 2]
        self.facts = Facts(self.names, lead=self.names[0])
        self.in_outage = set()
        self.pool = ThreadPoolExecutor(200)
        self.jobs = []
        self.openings = set()
        self.finished = threading.Event()

    def record(self):
        self.crew.up({name: fake() for name in self.names}, lead=self.facts.lead, mail={"forward_after": 2})
        for name in self.names:
            self.crew.reaches(name, sight="in_sight")
        watcher = self.pool.submit(self.watch_cards)
        try:
            # An outage before the faults and more after them make sure of a relapse, and of offers of work that
            # meet working services, whatever the seed.
            self.cut_hooks(self.may_lose_hooks[-1])
            self.in_background(self.send_all)
            self.strike_at_random()
            self.settle()
            if not self.facts.unsettled:
                for name in self.may_lose_hooks:
                    self.cut_hooks(name)
                self.settle()
        finally:
            self.finished.set()
            self.pool.shutdown()
        watcher.result()
        self.read_cards()
        self.read_journals()
        self.take_down()
        return self.facts

    def in_background(self, work, *arguments):
        self.jobs.append(self.pool.submit(work, *arguments))

    # Mail

    def send_all(self):
        chance, began = random.Random(-self.seed), time.monotonic()
        interval = self.size.faults * PACE / self.size.messages
        with self.new_client() as client:
            for index in range(self.size.messages):
                time.sleep(max(began + index * interval - time.monotonic(), 0))
                self.send(client, chance.choice(self.names), f"Body {index}.")

    def send(self, client, name, text):
        """Ask until the router answers. The text is also the key, so that asking again stores nothing twice."""

        def ask():
            with contextlib.suppress(UserError):
                return client.ask("router", Send(text, name, text))

        accepted = until(ask, timeout=SETTLE_TIMEOUT)
        self.facts.sent.append(Letter(name, text))
        self.facts.accepted[accepted.id] = Letter(name, text)
        return accepted

    def new_client(self):
        """A connection to the bus may be used by only one thread."""
        return contextlib.closing(Client(str(self.crew.file)))

    # Signals

    def strike_at_random(self):
        chance = random.Random(self.seed)
        for _ in range(self.size.faults):
            kinds = chance.choices(list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()))
            if kinds == ["together"]:
                kinds = chance.sample(["engine", "worker", *SERVICES], chance.randint(2, 6))
            for kind in kinds:
                name = chance.choice(self.may_lose_hooks if kind == "hooks" else self.may_be_struck)
                (freeze_for,) = chance.choices([None, chance.uniform(0.1, LONGEST_FREEZE), HANG], [60, 37, 3])
                if kind == "hooks":
                    self.cut_hooks(name)
                else:
                    self.strike(kind, name, freeze_for)
            time.sleep(chance.expovariate(1 / PACE))

    def strike(self, kind, agent, freeze_for):
        """Send SIGSTOP if `freeze_for` gives a time, and otherwise SIGKILL."""
        name = kind if kind in SERVICES else agent
        if name in self.in_outage:  # A restart would end the outage before its card was due.
            return
        victim = self.engine_of(name) if kind == "engine" else self.holder_of(name)
        if victim is None:
            return
        at = time.time()
        try:
            victim.send_signal(signal.SIGSTOP if freeze_for else signal.SIGKILL)
        except psutil.Error:
            return
        self.facts.strikes[name].append(at)
        replaced_if_hung = kind not in ("engine", "supervisor")
        if freeze_for and not (freeze_for == HANG and replaced_if_hung):
            self.in_background(self.thaw, victim, min(freeze_for, LONGEST_FREEZE))
            return
        self.facts.fatal_strikes[name].append(at)
        if kind == "supervisor":
            self.in_background(self.replace_supervisor, victim)

    def holder_of(self, name):
        """The service or worker that holds this name's lock, if any does."""
        with contextlib.suppress(psutil.Error):
            if pid := self.crew.client.pid(name):
                return psutil.Process(pid)
        return None

    def engine_of(self, name):
        """The agent's engine, if it has started and is the present worker's child."""
        worker = self.holder_of(name)
        with contextlib.suppress(psutil.Error):
            engine = psutil.Process(self.crew.desk(name).journal("start")[-1]["pid"])
            if worker and engine.ppid() == worker.pid:
                return engine
        return None

    def thaw(self, victim, seconds):
        time.sleep(seconds)
        with contextlib.suppress(psutil.Error):
            victim.resume()

    def replace_supervisor(self, victim):
        time.sleep(0.5)  # The team runs for a moment with no supervisor.

        def replaced():
            if self.crew.client.pid("supervisor") in (None, victim.pid):
                self.crew.run("up", "--detach")
            return self.crew.client.pid("supervisor") not in (None, victim.pid)

        until(replaced, timeout=SETTLE_TIMEOUT)

    # Hook outages

    def cut_hooks(self, name):
        engine, worker = self.engine_of(name), self.holder_of(name)
        if name in self.in_outage or not (_runs(engine) and _runs(worker)) or not self.last_outage_has_cleared(name):
            return
        self.in_outage.add(name)
        self.in_background(self.hook_outage, name, engine, worker)

    def last_outage_has_cleared(self, name):
        """Two outages that the watchdog never saw apart would rightly share one opening of the card."""
        outages = self.facts.outages_of(name)
        if not outages:
            return True
        cards = [card for card in self.crew.cards("out_of_sight") if card["agent"] == name]
        if any(card["closed_at"] is None for card in cards):
            return False
        card_is_still_due = outages[-1].complete and not outages[-1].watched
        return not card_is_still_due or any(card["closed_at"] > outages[-1].began for card in cards)

    def hook_outage(self, name, engine, worker):
        desk, outage = self.crew.desk(name), Outage(name, time.time())
        self.facts.outages.append(outage)

        def run_lasts():
            return _runs(engine) and _runs(worker)

        def worked():
            prompts = [prompt for prompt in desk.journal("prompt") if prompt["at"] > outage.began]
            return any(prompt["text"] == ORDERED_PROMPT for prompt in prompts)

        try:
            desk.order("hooks off", "turn")
            until(lambda: worked() or not run_lasts(), timeout=SETTLE_TIMEOUT)
            if worked() and run_lasts():
                self.await_verdict(outage)
                if outage.shown_at:
                    self.offer_work(outage)
                outage.complete = run_lasts()
            outage.ended = time.time()
            desk.order("hooks on", "hook Notification")
        except OSError:  # A signal from just before the outage has ended the engine, so nothing takes orders.
            outage.ended, outage.complete = time.time(), False
        finally:
            self.in_outage.discard(name)

    def await_verdict(self, outage):
        """Wait for `out_of_sight`. If nobody is watching, stop once the rule has held: the card must still come."""
        worked_at = time.monotonic()
        while time.monotonic() < worked_at + CARD_TIMEOUT:
            status = self.crew.client.status()
            sight = next(row["sight"] for row in status["agents"] if row["name"] == outage.agent)
            if sight == "out_of_sight" and time.time() > outage.began + CONFIRM:
                outage.shown_at = time.time()
                return
            if status["stale"] and time.monotonic() > worked_at + 2 * CONFIRM:
                outage.watched = False
                return
            time.sleep(0.1)

    def offer_work(self, outage):
        text = f"Offered to {outage.agent} at {outage.shown_at}."
        with self.new_client() as client:
            outage.offered_mail = self.send(client, outage.agent, text).state
            try:
                client.ask("router", TaskOrder(text, "add", text=text, to=outage.agent))
                outage.took_task = True
            except UserError as error:
                outage.refused_task = "is out of sight" in str(error)
        time.sleep(TEMPTATION)

    # What came of it

    def watch_cards(self):
        """The history does not say which card an opening was of, and a card keeps only its latest reopening."""
        while True:
            is_last_look = self.finished.wait(0.1)
            for card in self.crew.cards():
                for at in (card["opened_at"], card["reopened_at"]):
                    if at is not None:
                        self.openings.add(Opening(card["id"], card["kind"], card["agent"], at))
            if is_last_look:
                return

    def settle(self):
        while self.jobs:
            self.jobs.pop().result()
        deadline = time.monotonic() + SETTLE_TIMEOUT
        while (amiss := self.amiss()) and time.monotonic() < deadline:
            time.sleep(0.5)
        self.facts.unsettled = amiss

    def amiss(self):
        status = self.crew.json("status")
        amiss = [f"{row['name']} is {row['sight']}" for row in status["agents"] if row["sight"] != "in_sight"]
        amiss += [f"the {name} does not run" for name in SERVICES if not _runs(self.holder_of(name))]
        amiss += [f"the worker of {name} does not run" for name in self.names if not _runs(self.holder_of(name))]
        for card in status["cards"]:
            if card["kind"] not in LINGERING_CARDS:
                amiss.append(f"card {card['id']} ({card['kind']}) is open")
        # A carry-on is cancelled if its conversation could not be continued.
        owed = [one for one in self.crew.json("mail") if (one["kind"], one["state"]) != ("carry_on", "cancelled")]
        if undelivered := [letter["id"] for letter in owed if letter["delivered_at"] is None]:
            amiss.append(f"{len(undelivered)} messages are not delivered, from mail {undelivered[0]}")
        return amiss

    def read_cards(self):
        self.facts.openings = sorted(self.openings, key=lambda opening: opening.at)
        for card in self.crew.cards():
            self.facts.cards.append(Card(card["kind"], card["agent"], card["opened_at"], card["closed_at"]))

    def read_journals(self):
        for name in self.names:
            desk = self.crew.desk(name)
            mail = desk.journal("mail")
            for entry in mail:
                for number, text in MAIL_IN_JOURNAL.findall(entry["text"]):
                    self.facts.arrivals.append(Arrival(int(number), name, text, entry["at"]))
            typed = [prompt for prompt in desk.journal("prompt") if prompt["text"] != ORDERED_PROMPT]
            self.facts.work[name] = [entry["at"] for entry in mail + typed]
            self.facts.runs[name] = [start["session"] for start in desk.journal("start")]

    def take_down(self):
        sockets = Path(self.crew.client.paths.socket("bus")).parent
        self.facts.processes_before_down = len(_team_processes())
        self.crew.cli("down")
        self.facts.left_after_down = _team_processes()
        if sockets.exists():
            self.facts.left_after_down.append(str(sockets))


def _runs(process):
    try:
        is_there = process is not None and process.is_running()
        return is_there and process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _team_processes():
    """Every process of this round has inherited its scratch state folder."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            ours = process.environ().get("XDG_STATE_HOME") == os.environ["XDG_STATE_HOME"]
            if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(f"pid {process.pid}, {' '.join(process.cmdline())}")
    return found


def summary(facts):
    first_arrivals = {number: arrivals[0] for number, arrivals in chaos_rules.arrivals_by_number(facts).items()}
    forwarded = sum(
        number in first_arrivals and first_arrivals[number].agent != letter.to
        for number, letter in facts.accepted.items()
    )
    outages = [outage for outage in facts.outages if outage.complete]
    return (
        f"{sum(map(len, facts.strikes.values()))} signals and {len(outages)} hook outages, with work offered in "
        f"{sum(outage.shown_at is not None for outage in outages)}; {len(facts.accepted):,} messages, "
        f"{forwarded} forwarded, {len(facts.arrivals) - len(first_arrivals)} repeated"
    )


def run(seed, size):
    began = time.monotonic()
    with scratch_crew() as crew:
        facts = Chaos(crew, seed, size).record()
        problems = list(chaos_rules.problems(facts))
        if problems:
            kept = Path(f"{crew.folder.parent}-failed")
            shutil.copytree(crew.folder.parent, kept, symlinks=True, ignore=shutil.ignore_patterns("orders"))
            (kept / "facts.txt").write_text(pprint.pformat(facts))
            print("The state and the facts are kept in", kept)
    print(
        f"seed {seed}: {'FAILED' if problems else 'passed'} in {time.monotonic() - began:.0f} s; {size.faults} faults "
        f"drawn, giving {summary(facts)}",
        *problems[:10],
        sep="\n  ",
        flush=True,
    )
    if len(problems) > 10:
        print(f"  and {len(problems) - 10} more")
    return not problems
