"""Random faults while mail flows. The engines' own journals, not inview's records, say what arrived.

The seed fixes the faults and the messages. It cannot fix how the machine schedules them.
"""

import contextlib
import itertools
import os
import random
import re
import shutil
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from inview.config.errors import UserError
from inview.config.names import SERVICES
from inview.supervisor.bus.messages import Send
from inview.supervisor.client.client import Client
from inview.supervisor.storage.card_store import EPISODE_GAP
from support.crew import fake, until

from .tools import names, scratch_crew


class Size(NamedTuple):
    agents: int
    messages: int
    faults: int


FULL, QUICK = Size(20, 10_000, 500), Size(8, 500, 40)
PACE = 0.25  # mean seconds between faults
CONFIRM = 3
KINDS = {
    "engine": 25,
    "worker": 25,
    "broker": 7,
    "watchdog": 7,
    "router": 7,
    "supervisor": 4,
    "together": 10,
    "hooks": 15,
}


class Chaos:
    def __init__(self, crew, seed, size):
        self.crew, self.size, self.seed = crew, size, seed
        self.names = names(size.agents)
        self.lead, self.spared = self.names[0], self.names[-1]  # The spared agent meets only service faults.
        self.may_lose_hooks = self.names[: size.agents // 2]
        self.accepted = {}
        self.hit_at = defaultdict(list)
        self.outages = []
        self.in_outage = set()
        self.pool = ThreadPoolExecutor(200)
        self.jobs = []

    def later(self, work, *arguments):
        self.jobs.append(self.pool.submit(work, *arguments))

    def run(self):
        self.crew.up({name: fake() for name in self.names}, lead=self.lead, mail={"forward_after": 2})
        self.later(self.send_all)
        chance = random.Random(self.seed)
        for _ in range(self.size.faults):
            kind = chance.choices(list(KINDS), list(KINDS.values()))[0]
            kinds = (
                chance.sample(["engine", "worker", *SERVICES], chance.randint(2, 6)) if kind == "together" else [kind]
            )
            for kind in kinds:
                name = chance.choice(self.may_lose_hooks if kind == "hooks" else self.names[:-1])
                # No time means SIGKILL. An hour means that it hangs until inview replaces it.
                stop_for = chance.choices([None, chance.uniform(0.1, 6), 3600], [60, 37, 3])[0]
                self.strike(kind, name, stop_for)
            time.sleep(chance.expovariate(1 / PACE))
        for job in self.jobs:
            job.result()
        self.pool.shutdown()

    def send_all(self):
        client, chance = Client(str(self.crew.file)), random.Random(-self.seed)
        began = time.monotonic()
        for index in range(self.size.messages):
            time.sleep(max(began + index * self.size.faults * PACE / self.size.messages - time.monotonic(), 0))
            send, number = Send(f"chaos-{index}", chance.choice(self.names), f"Body {index}."), None
            deadline = time.monotonic() + 120
            while number is None:
                assert time.monotonic() < deadline, "The router never came back."
                with contextlib.suppress(UserError):
                    number = client.ask("router", send).id
            self.accepted[number] = send
        client.close()

    def strike(self, kind, name, stop_for):
        client = self.crew.client
        if kind not in SERVICES and name in self.in_outage:  # A restart would cut the outage short of its rule.
            return
        if kind == "hooks":
            self.in_outage.add(name)
            self.later(self.hook_outage, name)
            return
        pid = client.row(name)["pid"] if kind == "engine" else client.pid(name if kind == "worker" else kind)
        try:
            victim = psutil.Process(pid or 2**30)
            if kind == "engine" and "inview.workers.fake" not in victim.cmdline():
                return  # The table is stale, and the pid is no longer that engine's.
            victim.send_signal(signal.SIGSTOP if stop_for else signal.SIGKILL)
        except psutil.Error:
            return
        self.hit_at[kind if kind in SERVICES else name].append(time.time())
        if stop_for and (stop_for < 3600 or kind in ("engine", "supervisor")):
            self.later(self.thaw, victim, min(stop_for, 6))
        elif kind == "supervisor":
            self.later(self.up_again)

    def thaw(self, victim, seconds):
        time.sleep(seconds)
        with contextlib.suppress(psutil.Error):
            victim.resume()

    def up_again(self):
        time.sleep(0.5)
        while not self.crew.client.pid("supervisor"):
            self.crew.run("up", "--detach")

    def hook_outage(self, name):
        desk, client = self.crew.desk(name), self.crew.client
        try:
            workers = psutil.Process(client.pid(name) or 2**30)
            if "stopped" in [process.status() for process in (workers, *workers.children())]:
                return
            began, starts = time.time(), len(desk.journal("start"))
            desk.order("hooks off", "turn")
            self.hit_at[name].append(began)
            worked = lambda: any(e["at"] > began and e["text"] == "Do some work." for e in desk.journal("prompt"))  # noqa: E731
            until(lambda: worked() or len(desk.journal("start")) > starts or not workers.is_running(), timeout=120)
            time.sleep(CONFIRM + 3)
            desk.order("hooks on", "hook Notification")
            self.hit_at[name].append(time.time())
            if worked() and len(desk.journal("start")) == starts:
                self.outages.append((name, began))
        except (OSError, psutil.Error):
            pass  # It was between runs, so there were no hooks to cut.
        finally:
            self.in_outage.discard(name)

    def settle(self):
        client = self.crew.client

        def calm():
            time.sleep(0.5)
            if not client.pid("supervisor"):
                self.crew.run("up", "--detach")
            in_sight = all(row["sight"] == "in_sight" for row in client.status()["agents"])
            return in_sight and not client.cards() and all(letter["delivered_at"] for letter in client.mail())

        try:
            until(calm, timeout=150)
        except AssertionError:
            yield f"It never became calm: {client.status()}"

    def check_mail(self):
        arrivals, self.repeats, self.forwarded = defaultdict(list), 0, 0
        for name in self.names:
            own = []
            for entry in self.crew.desk(name).journal("mail"):
                for number, body in re.findall(r"\[inview mail (\d+) from the owner.*\]\n(.*)", entry["text"]):
                    send = self.accepted.get(number := int(number))
                    if not send or send.text != body:
                        yield f"Mail {number} reached {name} as {body!r}, but {send} was accepted."
                    elif not arrivals[number] and send.to == name:
                        own.append(number)
                    arrivals[number].append((name, entry["at"]))
            if own != sorted(own):
                yield f"{name}'s mail came out of order."
        for number, send in self.accepted.items():
            engines = {name for name, _ in arrivals[number]}
            self.forwarded += engines != {send.to}
            if engines not in ({send.to}, {self.lead}):
                yield f"Mail {number} for {send.to} is in the logs of {engines or 'no engine'}."
            for (name, first), (_, second) in itertools.pairwise(arrivals[number]):
                self.repeats += 1
                if not any(first - 10 <= moment <= second for moment in self.hit_at[name]):
                    yield f"Mail {number} was repeated to {name} with no fault between."

    def check_sight(self):
        cards, events = self.crew.cards("out_of_sight"), self.crew.client.events({})
        closed = [event for event in events if event["kind"] == "card_closed" and "(out_of_sight)" in event["text"]]
        for name, began in self.outages:  # Every card has closed by now, so one was open after the rule's time.
            if not any(event["agent"] == name and event["at"] > began + CONFIRM for event in closed):
                yield f"The outage of {name} at {began:.0f} was never reported."
        for name in self.names:
            own = [card for card in cards if card["agent"] == name]
            if own and name not in self.may_lose_hooks:
                yield f"{name} was healthy, and got this card: {own[0]}"
            if any(second["opened_at"] - first["closed_at"] < EPISODE_GAP for first, second in itertools.pairwise(own)):
                yield f"{name} got two cards in one episode."
        if len(self.crew.desk(self.spared).journal("start")) != 1:
            yield "A service's fault interrupted an engine."

    def check_down(self):
        sockets = Path(self.crew.client.paths.socket("bus")).parent
        self.crew.cli("down")
        for process in psutil.process_iter(["cwd", "cmdline", "status"]):
            with contextlib.suppress(psutil.Error):
                ours = process.environ().get("XDG_STATE_HOME") == os.environ["XDG_STATE_HOME"]
                if ours and process.pid != os.getpid() and process.info["status"] != psutil.STATUS_ZOMBIE:
                    yield f"Left after down: {process.info}"
        if sockets.exists():
            yield f"Left after down: {sockets}"


def run(seed, size):
    began = time.monotonic()
    with scratch_crew() as crew:
        chaos = Chaos(crew, seed, size)
        chaos.run()
        problems = [*chaos.settle(), *chaos.check_mail(), *chaos.check_sight(), *chaos.check_down()]
        if problems:
            print("The state is kept in", kept := f"{crew.folder.parent}-failed")
            shutil.copytree(crew.folder.parent, kept, symlinks=True, ignore=shutil.ignore_patterns("orders"))
    signals = sum(map(len, chaos.hit_at.values())) - 2 * len(chaos.outages)
    print(
        f"seed {seed}: {'FAILED' if problems else 'passed'} in {time.monotonic() - began:.0f} s; {size.faults} faults "
        f"drawn, giving {signals} signals and {len(chaos.outages)} hook outages; {len(chaos.accepted):,} messages, "
        f"{chaos.forwarded} forwarded, {chaos.repeats} repeated",
        *problems[:10],
        sep="\n  ",
        flush=True,
    )
    return not problems
