"""inview beside its peers, in the same run. Each benchmark takes a `Setup` and yields `Figure`s."""

import contextlib
import json
import os
import random
import select
import shlex
import signal
import socket
import subprocess
import time

import pexpect

from inview.workers.mail.delivery import WAKE_LINE
from inview.workers.terminal.viewers import RESIZE, SIZE, frame
from support.crew import fake, plain, until

from .tools import PROGRAMS, Figure, end_viewer, medians, ms, names, percentile, running, scratch_crew

NODE_SHIM = """
const fs = require("fs"), event = fs.readFileSync(0), secret = fs.readFileSync(process.argv[3], "utf8").split("\\n")[0];
const worker = require("net").connect(process.argv[2]);
worker.write(`${secret} ${process.pid} ${event.length} \\n${event}`);
worker.on("data", reply => fs.writeSync(1, reply.subarray(0, -1)));
"""


def carded(crew):
    """The agents that have an open out-of-sight card."""
    return {card["agent"] for card in crew.cards("out_of_sight") if card["closed_at"] is None}


def card(setup):
    with scratch_crew(setup.inview) as crew:
        timers_only = plain("--no-hooks", "--do", "set chatter 1")
        crew.up({name: fake() for name in names(20)} | {"timers": timers_only})
        chance, delays = random.Random(1), []
        for _ in range(5):
            began = time.time()
            for name in names(20):
                crew.order(name, "hooks off", "turn")
                time.sleep(chance.uniform(0, 0.2))
            until(lambda: carded(crew) >= set(names(20)))
            openings = [event for event in crew.json("events") if event["kind"] in ("card_opened", "card_reopened")]
            opened_at = {event["agent"]: event["at"] for event in openings if event["at"] > began}
            delays += [opened_at[name] - crew.desk(name).journal("prompt")[-1]["at"] for name in names(20)]
            for name in names(20):
                crew.order(name, "hooks on", "hook Notification")
            until(lambda: carded(crew) <= {"timers"})
        worst, beside = percentile(delays, 0.99), ""
        if setup.slow_peers:
            late = until(lambda: [card for card in crew.cards() if card["agent"] == "timers"], timeout=90)[0]
            timer = late["opened_at"] - crew.desk("timers").journal("start")[0]["at"]
            beside = f"the 60 s timer alone, {timer:.1f} s: {timer / worst:.0f}x"
    yield Figure("Unseen work to card, p99", worst, "seconds", beside, "5 s", worst <= 5)


def hooks_heard(crew, name):
    return crew.json("why", name)["evidence"]["hooks"]


def hook(setup):
    with scratch_crew(setup.inview) as crew:
        crew.up({name: plain(folder=name) for name in names(20)})
        shim = shlex.split(crew.desk("agent0").journal("start")[0]["hook"])
        (crew.folder / "shim.js").write_text(NODE_SHIM)
        node = ["node", crew.folder / "shim.js", *shim[-2:]]

        def event(path, content=""):
            call = {"tool_name": "Write", "tool_input": {"file_path": path, "content": content}}
            return json.dumps({"hook_event_name": "PreToolUse", **call}).encode()

        for command in (shim, node):
            assert b"deny" in subprocess.run(command, input=event("../agent1/x"), capture_output=True).stdout
        peers = [node, [*shim[:3], "-c", "pass"]] if setup.slow_peers else []
        ours, *theirs = medians([shim, *peers], 200, event("src/new.py", "x" * 2000))
        hooks_before = hooks_heard(crew, "agent0")
        (large,) = medians([shim], 10, event("big", "x" * 10_000_000))
        # The shim exits quickly and in silence when no worker answers, which would pass for speed.
        assert hooks_before > 200
        assert hooks_heard(crew, "agent0") == hooks_before + 10
    what = "Hook round trip with the folder check"
    if theirs:
        nodes, bare = theirs
        yield Figure(
            what, ours, "seconds", f"a Node shim, {ms(nodes)}: {ours / nodes:.2f}x", "0.33x", ours <= nodes / 3
        )
        beside = f"`python -I -S -c pass`, {ms(bare)}: {ours / bare:.2f}x"
        yield Figure(what, ours, "seconds", beside, "1.25x", ours <= bare * 1.25)
    else:
        yield Figure(what, ours, "seconds")
    yield Figure("The same with a 10 MB write", large, "seconds")


@contextlib.contextmanager
def supervisord(folder, command, copies=1):
    (folder / "supervisord.conf").write_text(
        f"[unix_http_server]\nfile={folder}/s.sock\n[supervisord]\nnodaemon=true\nlogfile=/dev/null\n"
        f"logfile_maxbytes=0\npidfile={folder}/s.pid\nchildlogdir={folder}\n[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        f"[supervisorctl]\nserverurl=unix://{folder}/s.sock\n[program:p]\ncommand={command}\nautorestart=true\n"
        f"numprocs={copies}\nprocess_name=p%(process_num)s\n"
    )
    with running(PROGRAMS / "supervisord", "-c", folder / "supervisord.conf"):
        yield [PROGRAMS / "supervisorctl", "-c", folder / "supervisord.conf", "status"]


def restart(setup):
    with scratch_crew(setup.inview) as crew:
        os.mkfifo(pipe := crew.folder / "started")
        (program := crew.folder / "program").write_text(f"#!/bin/sh\necho $$ > {pipe}\nexec sleep 600\n")
        program.chmod(0o755)
        starts, chance = os.open(pipe, os.O_RDWR), random.Random(1)

        def median(victim=lambda pid: pid):
            times, pid = [], int(os.read(starts, 99))
            for _ in range(7):
                time.sleep(chance.uniform(1.5, 2.5))  # past any back-off, and at no fixed point of a peer's poll
                target, began = victim(pid), time.perf_counter()
                os.kill(target, signal.SIGKILL)
                pid = int(os.read(starts, 99))
                times.append(time.perf_counter() - began)
            return percentile(times, 0.5)

        crew.up({"one": {"command": [str(program)]}})
        ours = median(lambda _: crew.client.pid("one"))
        what = "Killed worker to its engine running"
        if not setup.slow_peers:
            yield Figure(what, ours, "seconds")
            return
        crew.cli("down")
        with supervisord(crew.folder, program):
            theirs = median()
        (crew.folder / "circus.ini").write_text(
            f"[circus]\nendpoint=ipc://{crew.folder}/c1\npubsub_endpoint=ipc://{crew.folder}/c2\n[watcher:p]\ncmd={program}\n"
        )
        with running(PROGRAMS / "circusd", crew.folder / "circus.ini"):
            circus = median()
    beside = f"supervisord, {ms(theirs)}: 1/{theirs / ours:.0f}; circus, {ms(circus)}: 1/{circus / ours:.0f}"
    yield Figure(what, ours, "seconds", beside, "1/8 of supervisord", ours <= theirs / 8)


@contextlib.contextmanager
def tmux(folder, command):
    client = ["tmux", "-S", str(folder / "tmux.sock"), "-f", "/dev/null"]
    subprocess.run([*client, "new-session", "-d", "-x", "120", "-y", "40", command], check=True)
    try:
        yield client
    finally:
        subprocess.run([*client, "kill-server"])


def drain(setup):
    chance = random.Random(1)
    words = ["build", "\x1b[32mok\x1b[0m", "src/billing/invoice.py", "\x1b[1;31merror\x1b[0m", "→", "42", "passed"]
    text = "".join(" ".join(chance.choices(words, k=chance.randint(3, 14))) + "\n" for _ in range(20_000)).encode()
    with scratch_crew(setup.inview) as crew:
        (log := crew.folder / "log").write_bytes(text * 30)
        for pipe in ("go", "done"):
            os.mkfifo(crew.folder / pipe)
        loop = f"cd {crew.folder}; while read _ < go; do cat log; echo > done; done"

        def rate():
            times = []
            for _ in range(3):
                (crew.folder / "go").write_text("\n")
                began = time.perf_counter()
                (crew.folder / "done").read_text()
                times.append(time.perf_counter() - began)
            return log.stat().st_size / percentile(times, 0.5)

        with tmux(crew.folder, loop):
            theirs = rate()
        crew.up({"one": {"command": ["sh", "-c", loop]}})
        ours = rate()
    beside = f"tmux, {theirs / 1e6:.0f} MB/s: {ours / theirs:.1f}x"
    yield Figure("Terminal output drained and emulated", ours, "bytes a second", beside, "2x", ours >= 2 * theirs)


def status(setup):
    with scratch_crew(setup.inview) as crew, supervisord(crew.folder, "sleep 600", 20) as supervisorctl:
        crew.up({name: fake() for name in names(20)})
        until(lambda: subprocess.run(supervisorctl, capture_output=True).returncode == 0)
        ours, theirs = medians([crew.command("status"), supervisorctl], 40)
    beside = f"`supervisorctl status`, {ms(theirs)}: {ours / theirs:.2f}x"
    yield Figure("`status`, 20 agents", ours, "seconds", beside, "0.75x", ours <= theirs * 0.75)


def read_until(descriptor, text):
    seen = b""
    while text not in seen:
        assert select.select([descriptor], [], [], 20)[0], seen[-500:]
        seen += os.read(descriptor, 1 << 16)


def swallow(descriptor, quiet):
    while select.select([descriptor], [], [], quiet)[0]:
        os.read(descriptor, 1 << 16)


def echo(setup):
    program = "stty raw -echo; echo ready; exec cat"
    with scratch_crew(setup.inview) as crew, tmux(crew.folder, program) as client:
        crew.up({"one": {"command": ["sh", "-c", program]}})
        commands = crew.command("attach", "one"), [*client, "attach"]
        env = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        viewers = [pexpect.spawn(command[0], command[1:], dimensions=(40, 120), env=env) for command in commands]
        times = [], []
        for viewer in viewers:
            read_until(viewer.child_fd, b"ready")
            swallow(viewer.child_fd, 4)
        for _ in range(1000):
            for viewer, taken in zip(viewers, times, strict=True):
                began = time.perf_counter()
                os.write(viewer.child_fd, b"Z")
                read_until(viewer.child_fd, b"Z")
                taken.append(time.perf_counter() - began)
                swallow(viewer.child_fd, 0.004)
        for viewer in viewers:
            end_viewer(viewer)
    ours, theirs = (percentile(taken, 0.99) for taken in times)
    met = ours <= theirs + 0.002
    yield Figure("Key to echo through `attach`, p99", ours, "seconds", f"tmux, {ms(theirs)}", "within 2 ms", met)


def wake(setup):
    with scratch_crew(setup.inview) as crew, contextlib.ExitStack() as stack:
        crew.up({name: fake() for name in names(20)})
        viewers, times = {}, []
        for name in names(20):
            viewers[name] = stack.enter_context(socket.socket(socket.AF_UNIX))
            viewers[name].connect(crew.client.paths.socket("terminal", name))
            viewers[name].sendall(frame(RESIZE, SIZE.pack(120, 40)))  # A viewer is shown nothing until it has a size.
            crew.reaches(name, sight="in_sight", activity="idle")
        time.sleep(2)  # The redraw after the resize would delay the first messages.
        for name in names(20) * 10:
            swallow(viewers[name].fileno(), 0.03)
            began = time.perf_counter()
            number = crew.send(name, "A short task.")
            read_until(viewers[name].fileno(), WAKE_LINE.encode())
            times.append(time.perf_counter() - began)
            crew.delivered(number)
    worst = percentile(times, 0.99)
    beside = "a 1.5 s poll (not run)"
    yield Figure("Mail sent to wake line echoed, p99", worst, "seconds", beside, "50 ms", worst <= 0.05)


BENCHMARKS = {function.__name__: function for function in (card, hook, restart, drain, status, echo, wake)}
