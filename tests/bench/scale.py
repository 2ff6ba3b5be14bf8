"""How time and memory grow with the team, the stored mail and the transcript."""

import contextlib
import json
import os
import re
import shlex
import sqlite3
import statistics
import time
from collections import defaultdict
from pathlib import Path

import pexpect
import psutil

from support.crew import fake, until

from .speed import hooks_heard, read_until
from .tools import Figure, end_viewer, medians, names, own_processes, scratch_crew, timed

ROUNDS = 5
REPEATABLE = ["status", "cards", "why agent1", "logs agent1", "events", "mail", "mail agent1", "mail --json"]
REPEATABLE += ["send agent1 Hello.", "task add Something.", "task list", "reload"]
LIFE_CYCLE = ["pause", "resume", "restart", "stop", "start", "kill"]
VERDICTS_DUE = 5  # seconds after a flood, by which any card that it caused would have opened


def unsettled(status, agents):
    """Why this status does not show a whole team that is watched, in sight and idle. Empty if it does."""
    if status["stale"]:
        return ["the table is stale"]
    settled = {row["name"] for row in status["agents"] if (row["sight"], row["activity"]) == ("in_sight", "idle")}
    return [f"{name} is not in sight and idle" for name in agents if name not in settled]


def await_idle(crew, agents):
    until(lambda: not unsettled(crew.client.status(), agents), timeout=120)


def cpu_seconds(processes):
    """Summed over threads, in nanoseconds, because clock ticks are too coarse for 200 short wake-ups."""
    total = 0
    for process in processes:
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            total += int((thread / "schedstat").read_text().split()[0])
    return total / 1e9


def flood_figure(cards, replaced):
    """No card proves nothing if the watchdog died, or if a worker was replaced before it could be flagged."""
    beside = f"{replaced} processes were replaced" if replaced else ""
    trouble = cards + replaced
    return Figure("200 agents, 20 flooding 100 MB each: cards and restarts", trouble, "count", beside, "0", not trouble)


def idle(setup):
    agents, flooders = names(200), names(20)
    with scratch_crew(setup.inview) as crew:
        crew.up({name: fake(folder=name) for name in agents})
        await_idle(crew, agents)
        time.sleep(8)  # A worker slows down to its idle pace a few seconds after the last output.
        services, workers = own_processes(crew)
        before = cpu_seconds(services + workers)
        time.sleep(30)
        share = (cpu_seconds(services + workers) - before) / 30
        memory = statistics.mean(worker.memory_full_info().pss for worker in workers)

        for name in flooders:
            crew.desk(name).order("flood 100")
        until(lambda: all(crew.desk(name).journal("order") for name in flooders), timeout=600)
        time.sleep(VERDICTS_DUE)
        await_idle(crew, agents)  # This needs a fresh table, so the watchdog has judged what came after the flood.
        cards = len(crew.cards())
        replaced = len(set(services + workers).difference(*own_processes(crew)))
    yield Figure("200 idle agents: memory a worker (PSS)", memory, "bytes", "", "8 MB", memory <= 8e6)
    yield Figure("200 idle agents: processor, all of inview", share, "cores", "", "3%", share <= 0.03)
    yield flood_figure(cards, replaced)


def store_mail(crew, messages, agents):
    """Sending this many would take minutes. The build makes the file itself, so that it has that build's schema."""
    crew.up({agents[0]: fake(folder=agents[0])})
    crew.cli("down")
    (crew.desk(agents[0]).folder / "journal.jsonl").unlink()
    now, text = time.time(), "Please check the invoices. " * 8
    letters = [
        {"key": str(number), "to": agents[number % len(agents)], "now": now, "text": text} for number in range(messages)
    ]
    with contextlib.closing(sqlite3.connect(crew.state / "mail.db")) as database, database:
        database.executemany(
            "INSERT INTO mail (key, kind, rank, sender, recipient, holder, state, why, hops, parked, claimed,"
            " accepted_at, delivered_at, text)"
            " VALUES (:key, 'mail', 1, 'owner', :to, :to, 'delivered', '', 0, 0, 1, :now, :now, :text)",
            letters,
        )
        database.executemany(
            "INSERT INTO events (at, agent, kind, text)"
            " VALUES (:now, :to, 'mail_accepted', 'Mail ' || :key || ' from owner: ' || substr(:text, 1, 80))",
            letters[-50_000:],  # The history keeps this many.
        )


def time_top(crew):
    program, *arguments = crew.command("top")
    began = time.perf_counter()
    top = pexpect.spawn(program, arguments, dimensions=(50, 160), env=os.environ | {"TERM": "xterm"})
    try:
        read_until(top.child_fd, b"agent1")
        return time.perf_counter() - began
    finally:
        end_viewer(top)


def command_figures(setup, agents, messages):
    with scratch_crew(setup.inview) as crew:
        store_mail(crew, messages, agents)
        crew.write({name: fake(folder=name) for name in agents})
        times = {"up --detach": timed(crew.cli, "up", "--detach")}
        await_idle(crew, agents)
        times.update(
            zip(REPEATABLE, medians([crew.command(*line.split()) for line in REPEATABLE], ROUNDS), strict=True)
        )
        taken = defaultdict(list)
        for name in agents[2 : 2 + ROUNDS]:  # Each round takes another agent, so that no back-off builds up.
            for verb in LIFE_CYCLE:
                taken[f"{verb} NAME"].append(timed(crew.cli, verb, name))
            await_idle(crew, agents)
        taken["top"] = [time_top(crew) for _ in range(ROUNDS)]
        times.update({line: statistics.median(values) for line, values in taken.items()})
        router = psutil.Process(crew.client.pid("router")).memory_info().rss
        times["down"] = timed(crew.cli, "down")
    size = f"{len(agents)} agents, {messages:,} messages"
    for line, seconds in times.items():
        yield Figure(f"`{line}`: {size}", seconds, "seconds")
    yield Figure(f"The router's memory (RSS): {size}", router, "bytes")


def commands(setup):
    yield from command_figures(setup, names(20), 1000)
    yield from command_figures(setup, names(200), 100_000)


def peak_memory(process):
    """The memory at the end would be a matter of chance: the allocator may or may not have returned its buffers."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])


def transcript_figures(setup, megabytes):
    with scratch_crew(setup.inview) as crew:
        crew.up({"one": fake()})
        crew.turn("one")
        start = crew.desk("one").journal("start")[0]
        file = Path(crew.client.paths.agent("one", "engine"), f"{start['session']}.jsonl")
        worker = psutil.Process(crew.client.pid("one"))
        memory_before, hooks_before = worker.memory_info().rss, hooks_heard(crew, "one")
        with file.open("a") as out:
            for _ in range(megabytes):
                out.write((json.dumps({"type": "note", "at": time.time(), "text": "x" * 1950}) + "\n") * 500)
        began = time.perf_counter()
        (meanwhile,) = medians([shlex.split(start["hook"])], 3, b'{"hook_event_name": "PreToolUse"}')
        crew.turn("one")
        until(lambda: crew.row("one")["usage"]["tokens"] == 2000)  # The second turn's usage comes after the padding.
        caught_up, grown = time.perf_counter() - began, peak_memory(worker) - memory_before
        assert hooks_heard(crew, "one") == hooks_before + 3 + 2  # The timed hooks were heard, as were the turn's two.
        began = time.perf_counter()
        crew.cli("restart", "one")
        crew.delivered(crew.send("one", "Hello."))
        again = time.perf_counter() - began
    case = f"A transcript that gains {megabytes} MB at once"
    yield Figure(f"{case}: read in", caught_up, "seconds")
    yield Figure(f"{case}: memory gained at the peak", grown, "bytes")
    yield Figure(f"{case}: a hook meanwhile", meanwhile, "seconds")
    yield Figure(f"{case}: restart, then mail", again, "seconds")


def transcript(setup):
    yield from transcript_figures(setup, 20)
    yield from transcript_figures(setup, 200)


BENCHMARKS = {function.__name__: function for function in (idle, commands, transcript)}
