"""Steady work for a long time. Memory and descriptors must stay flat, and all the work must be done."""

import contextlib
import random
import statistics
import time
from dataclasses import dataclass
from typing import NamedTuple

from support.crew import fake, until

from .tools import names, own_processes, scratch_crew

AGENTS = names(20)
RESTARTED = AGENTS[-1]  # Its restarts would show a leak in the supervisor. Its own worker is not measured.
SAMPLES = 10
WARM_UP_SAMPLES = 4  # Caches fill at first.
# Growth is judged by the work done, not by the clock, so that a slow machine cannot hide a leak. It cannot be nil,
# because each worker's bounded record of turns takes hours to fill. That comes to about 1,200 bytes.
ALLOWED_BYTES_A_ROUND = 2000


class Sample(NamedTuple):
    rounds: int  # Each round is one message and one turn.
    memory: int  # bytes, over all the measured processes
    descriptors: int


@dataclass
class Facts:
    samples: list[Sample]
    cards: list[str]
    undelivered: int
    turns: int  # ordered turns whose tool ran, by the engines' journals
    turns_ordered: int
    replaced: list[str]  # processes that did not last the run


def bytes_a_round(samples):
    warm = samples[WARM_UP_SAMPLES:]
    return statistics.linear_regression([sample.rounds for sample in warm], [sample.memory for sample in warm]).slope


def problems(facts):
    growth = bytes_a_round(facts.samples)
    if growth > ALLOWED_BYTES_A_ROUND:
        yield f"Memory grows by {growth:,.0f} bytes a round, and {ALLOWED_BYTES_A_ROUND:,} are allowed."
    # Two samples at each end, so that one connection that was caught in flight is not taken for a leak.
    descriptors = [sample.descriptors for sample in facts.samples[WARM_UP_SAMPLES:]]
    early, late = min(descriptors[:2]), min(descriptors[-2:])
    if late > early:
        yield f"Descriptors rose from {early} to {late}."
    for name in facts.replaced:
        yield f"{name} was replaced, which would hide a leak."
    if facts.undelivered:
        yield f"{facts.undelivered} messages were never delivered."
    if facts.turns != facts.turns_ordered:
        yield f"{facts.turns} of {facts.turns_ordered} turns were taken."
    for text in facts.cards:
        yield f"A healthy team got a card: {text}"


def anonymous_memory(process):
    """Private memory (USS) would also grow as a forked worker writes to inherited pages, which is no leak."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def take_sample(crew, rounds):
    services, workers = own_processes(crew)
    processes = services + workers[:-1]
    counts = []
    for _ in range(5):  # A hook in flight holds a descriptor, so the least of a few counts is taken.
        time.sleep(0.5)
        counts.append(sum(process.num_fds() for process in processes))
    return Sample(rounds, sum(map(anonymous_memory, processes)), min(counts))


def lasting_pids(crew):
    status = crew.json("status")
    pids = {service["name"]: service["pid"] for service in status["services"]}
    return pids | {row["name"]: row["worker_pid"] for row in status["agents"] if row["name"] != RESTARTED}


def record(crew, minutes):
    crew.up({name: fake(folder=name) for name in AGENTS}, lead=AGENTS[0])
    for name in AGENTS:
        crew.order(name, "flood 1")  # Scrollback grows to its limit, which is no leak, so the run starts there.
        crew.reaches(name, sight="in_sight")
    pids = lasting_pids(crew)
    chance, rounds, turns_ordered, samples = random.Random(1), 0, 0, []
    for part in range(1, SAMPLES + 1):
        ends = time.monotonic() + minutes * 60 / SAMPLES
        while time.monotonic() < ends:
            name = chance.choice(AGENTS)
            rounds += 1
            crew.send(name, f"Message {rounds}. " * 20)
            if name != RESTARTED:  # A restart would lose the order.
                crew.desk(name).order(f"""turn 'Read:{{"file_path": "{rounds}"}}'""")
                turns_ordered += 1
            crew.inspection(name)
            if rounds % 100 == 0:
                crew.cli("restart", RESTARTED)
            time.sleep(0.25)
        sample = take_sample(crew, rounds)
        samples.append(sample)
        print(
            f"{minutes * part / SAMPLES:4.1f} min, {rounds:,} rounds: {sample.memory / 1e6:.1f} MB (anonymous RSS), "
            f"{sample.descriptors} descriptors",
            flush=True,
        )

    def undelivered():
        return sum(letter["delivered_at"] is None for letter in crew.json("mail"))

    def turns():
        return sum(len(crew.desk(name).journal("tool")) for name in AGENTS)

    with contextlib.suppress(AssertionError):  # `problems` says what is missing.
        until(lambda: not undelivered() and turns() == turns_ordered)
    return Facts(
        samples=samples,
        cards=[card["text"] for card in crew.json("cards", "--all")],
        undelivered=undelivered(),
        turns=turns(),
        turns_ordered=turns_ordered,
        replaced=[name for name, pid in lasting_pids(crew).items() if pid != pids[name]],
    )


def run(minutes):
    with scratch_crew() as crew:
        facts = record(crew, minutes)
    found = list(problems(facts))
    print(
        f"{'FAILED' if found else 'passed'}: {facts.samples[-1].rounds:,} rounds, and memory grew by "
        f"{bytes_a_round(facts.samples):,.0f} bytes a round once warm",
        *found,
        sep="\n  ",
    )
    return not found
