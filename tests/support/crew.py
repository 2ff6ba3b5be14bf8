"""Runs a team as an owner would, and waits on what it reports."""

import contextlib
import json
import os
import shlex
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import msgspec
import psutil
import yaml

from inview.supervisor.client import actions, team_control
from inview.supervisor.client.client import Client
from inview.supervisor.client.recap import recap
from inview.supervisor.client.status import read_status
from inview.workers.fake.desk import Desk
from inview.workers.terminal import viewers

INVIEW = str(Path(sys.executable).with_name("inview"))
FAKE = [sys.executable, "-P", "-m", "inview.workers.fake"]
WAIT_TIMEOUT = 45  # Only a failing test waits this long.


def until(condition, timeout=WAIT_TIMEOUT):
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.02)
    return result


def throughout(seconds, condition):
    """For what must not happen: the condition is checked for a time in which it would have."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        assert condition(), "no longer so"
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def frozen(pid):
    """A process that is caught in vfork sleeps until its stopped child runs, and cannot show as stopped till then."""

    def held(process):
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE) or (
            process.status() == psutil.STATUS_DISK_SLEEP
            and any(child.status() == psutil.STATUS_STOPPED for child in process.children())
        )

    root = psutil.Process(pid)
    return all(map(held, (root, *root.children(recursive=True))))


def fake(*args, **entry):
    """The fake engine with all its witnesses."""
    return {"preset": "fake", "args": list(args), **entry}


def plain(*args, **entry):
    """The fake engine as inview sees any other program that speaks the hook contract."""
    return {"command": FAKE, "bridge": "hooks", "args": ["--plain", *args], **entry}


class Keyboard:
    """The owner at an agent's terminal."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(path)
        threading.Thread(target=self._discard_output, daemon=True).start()

    def _discard_output(self):
        with contextlib.suppress(OSError):
            while self.socket.recv(1 << 20):
                pass

    def press(self, keys):
        self.socket.sendall(viewers.frame(viewers.KEYS, keys))

    def resize(self, columns, rows):
        self.socket.sendall(viewers.frame(viewers.RESIZE, viewers.SIZE.pack(columns, rows)))


class Crew:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.file = self.folder / "inview.yaml"
        self.state = self.folder / "state"
        self.client = Client(str(self.file))
        self.env = dict(os.environ)
        self.wrapper = ()  # a command that `up` runs under
        self.config = {}
        self._keyboards = {}

    def write(self, agents, **config):
        for name, entry in agents.items():
            (self.folder / entry.get("folder", "")).mkdir(parents=True, exist_ok=True)
            is_fake = entry.get("preset") == "fake" or entry.get("command") == FAKE
            if is_fake and "--desk" not in entry["args"]:
                entry["args"] += ["--desk", str(self.desk(name).folder)]
        self.config = {"state_dir": "state", **config, "agents": agents}
        self.save()

    def follow(self, file):
        """The config is now this file, as after a rename."""
        self.client.close()
        self.file, self.folder, self.client = file, file.parent, Client(str(file))
        self.state = Path(self.json("paths")["state"])

    def rename(self, name="renamed"):
        """Renames the project's folder."""
        self.follow(self.folder.rename(self.folder.with_name(name)) / self.file.name)

    def save(self):
        self.file.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def up(self, agents, **config):
        self.write(agents, **config)
        self.cli("up", "--detach")
        for name, entry in agents.items():
            if "--desk" in entry.get("args", ()):
                until(lambda name=name: self.desk(name).journal("start"))

    def run(self, *args, **options):
        command = [*(self.wrapper if args[:1] == ("up",) else ()), INVIEW, "-c", self.file, *args]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, **options)

    def cli(self, *args, **options):
        result = self.run(*args, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def json(self, *args):
        return json.loads(self.cli(*args, "--json"))

    def refused(self, *args, **options):
        result = self.run(*args, **options)
        assert result.returncode != 0, result.stdout
        assert "Traceback" not in result.stderr
        return result.stderr

    def row(self, name):
        return self.client.row(name)

    def reaches(self, name, **fields):
        __tracebackhide__ = True
        return until(lambda: (row := self.row(name)).items() >= fields.items() and row)

    def cards(self, kind=None):
        """Every card there has been, so that one that came and went is caught too."""
        return [card for card in self.client.cards(closed_too=True) if kind in (None, card["kind"])]

    def card(self, kind, saying=""):
        __tracebackhide__ = True
        return until(lambda: next((c for c in self.client.cards() if c["kind"] == kind and saying in c["text"]), None))

    def recap(self, name):
        """As `--json` gives it, without the cost of a process."""
        return msgspec.to_builtins(recap(self.client, name))

    def history(self, kind):
        return [event["text"] for event in self.json("events") if event["kind"] == kind]

    def send(self, name, text):
        return actions.send(self.client, name, text).id

    def state_of(self, number):
        return next(letter["state"] for letter in self.client.mail() if letter["id"] == number)

    def delivered(self, number):
        __tracebackhide__ = True
        until(lambda: self.state_of(number) == "delivered")

    def inspection(self, name):
        return until(lambda: actions.inspect(self.client, name))

    def desk(self, name):
        return Desk(self.folder.parent / "desks" / name)

    def order(self, name, *orders):
        """Give a fake engine orders, and wait until it has taken them."""
        desk = self.desk(name)
        taken = len(desk.journal("order")) + len(orders)
        desk.order(*orders)
        until(lambda: len(desk.journal("order")) >= taken)

    def turn(self, name, *steps):
        """Have a fake engine take a whole turn."""
        desk = self.desk(name)
        ended = len(desk.journal("end"))
        self.order(name, shlex.join(["turn", *steps]))
        until(lambda: len(desk.journal("end")) > ended)

    def keyboard(self, name):
        key = name, self.client.pid(name)
        if key not in self._keyboards:
            self._keyboards[key] = Keyboard(self.client.paths.socket("terminal", name))
        return self._keyboards[key]

    def close(self):
        for keyboard in self._keyboards.values():
            keyboard.socket.close()
        if self.state.exists():
            self._print_diagnosis()
            team_control.down(self.client)
        self.client.close()

    def _print_diagnosis(self):
        """pytest shows this for a test that failed."""
        if self.client.running:
            # `client.names` turns to the config file if the team ends meanwhile, and a test may have deleted that.
            status = read_status(self.client.paths, agent_names=list)
            print(json.dumps(status))
            for name in [row["name"] for row in status["agents"][:4]]:
                if inspection := actions.inspect(self.client, name):
                    print(f"--- {name}\n{inspection.evidence}\n{inspection.witness}\n{inspection.screen.rstrip()}")
        for log in sorted(self.state.glob("logs/*.log"))[:10]:
            with contextlib.suppress(FileNotFoundError):
                print(f"--- {log.name}\n{log.read_text()[-2500:]}")
