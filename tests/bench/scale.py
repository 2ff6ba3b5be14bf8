"""How time and memory grow with the team, the stored mail and the transcript."""

import json
import os
import shlex
import time
from pathlib import Path

import pexpect
import psutil

from inview.supervisor.router.mail_store import MailStore
from inview.supervisor.storage import database
from inview.supervisor.storage.migrations import MAIL_MIGRATIONS
from support.crew import INVIEW, fake, throughout, until

from .speed import read_until
from .tools import medians, ms, names, own_processes, scratch_crew


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def all_idle(crew):
    return all((row["sight"], row["activity"]) == ("in_sight", "idle") for row in crew.client.status()["agents"])


def idle():
    with scratch_crew() as crew:
        crew.up({name: fake(folder=name) for name in names(200)})
        until(lambda: all_idle(crew))
        time.sleep(8)
        services, workers = own_processes(crew)

        def cpu_time():  # Per thread and in nanoseconds: clock ticks are too coarse for 200 short wake-ups.
            tasks = (task for process in services + workers for task in Path(f"/proc/{process.pid}/task").iterdir())
            return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

        before = cpu_time()
        time.sleep(30)
        share = (cpu_time() - before) / 30
        memory = sum(worker.memory_full_info().pss for worker in workers) / len(workers) / 1e6
        for name in names(20):
            crew.desk(name).order("flood 100")
        until(lambda: all(crew.desk(name).journal("order") for name in names(20)), timeout=600)
        throughout(5, crew.client.status)
        cards = len(crew.cards())
    yield "200 idle agents: memory a worker (PSS)", f"{memory:.1f} MB", "", "8 MB", memory <= 8
    yield "200 idle agents: processor, all of inview", f"{share:.1%} of a core", "", "3%", share <= 0.03
    yield "200 agents, 20 flooding 100 MB each: cards", str(cards), "", "0", cards == 0


def store_mail(crew, messages, agents):
    crew.state.mkdir()
    connection = database.open_database(crew.client.paths.mail_db, MAIL_MIGRATIONS)
    with connection:
        store = MailStore(connection)
        for number in range(messages):
            store.add(str(number), "mail", "owner", agents[number % len(agents)], "Please check the invoices. " * 8)
        connection.execute("UPDATE mail SET state = 'delivered', claimed = 1, delivered_at = accepted_at")
    connection.close()


def command_times(agents, messages):
    with scratch_crew() as crew:
        crew.write({name: fake(folder=name) for name in names(agents)})
        store_mail(crew, messages, names(agents))
        times = {"up --detach": timed(lambda: crew.cli("up", "--detach"))}
        until(lambda: all_idle(crew))
        lines = ["status", "cards", "why agent1", "logs agent1", "events", "mail", "mail agent1", "mail --json"]
        lines += ["send agent1 Hello.", "task add Something.", "task list", "reload"]
        commands = [[INVIEW, "-c", crew.file, *line.split()] for line in lines]
        times |= dict(zip(lines, medians(commands, 5), strict=True))
        for line in ("pause agent2", "resume agent2", "restart agent2", "stop agent2", "start agent2", "kill agent2"):
            times[line] = timed(lambda line=line: crew.cli(*line.split()))
        began = time.perf_counter()
        top = pexpect.spawn(
            INVIEW, ["-c", str(crew.file), "top"], dimensions=(50, 160), env=os.environ | {"TERM": "xterm"}
        )
        read_until(top.child_fd, b"agent1")
        times["top"] = time.perf_counter() - began
        top.close(force=True)
        router = psutil.Process(crew.client.pid("router")).memory_info().rss
        times["down"] = timed(lambda: crew.cli("down"))
    return times, router


def commands():
    (small, small_router), (large, large_router) = command_times(20, 1000), command_times(200, 100_000)
    yield "**Commands**", "**20 agents, 1,000 messages**", "**200 agents, 100,000 messages**", "", None
    for line in small:
        yield f"`{line}`", ms(small[line]), ms(large[line]), "", None
    yield "The router's memory (RSS)", f"{small_router / 1e6:.0f} MB", f"{large_router / 1e6:.0f} MB", "", None


def transcript():
    for megabytes in (20, 200):
        with scratch_crew() as crew:
            crew.up({"one": fake()})
            crew.turn("one")
            file = Path(crew.client.paths.agent("one", "engine"), f"{crew.inspection('one').conversation}.jsonl")
            hook = shlex.split(crew.desk("one").journal("start")[0]["hook"])
            worker = psutil.Process(crew.client.pid("one"))
            before = worker.memory_info().rss
            with file.open("a") as out:
                for _ in range(megabytes):
                    out.write((json.dumps({"type": "note", "at": time.time(), "text": "x" * 1950}) + "\n") * 500)
            began = time.perf_counter()
            (meanwhile,) = medians([hook], 3, b'{"hook_event_name": "PreToolUse"}')
            crew.turn("one")
            until(lambda crew=crew: crew.row("one")["usage"]["tokens"] == 2000)
            caught_up, grown = time.perf_counter() - began, worker.memory_info().rss - before
            again = timed(lambda crew=crew: (crew.cli("restart", "one"), crew.delivered(crew.send("one", "Hello."))))
        figures = f"read in {caught_up:.1f} s, {grown / 1e6:+.0f} MB; a hook meanwhile {ms(meanwhile)}"
        yield f"A transcript that gains {megabytes} MB at once", figures, f"restart, then mail: {ms(again)}", "", None


BENCHMARKS = {function.__name__: function for function in (idle, commands, transcript)}
