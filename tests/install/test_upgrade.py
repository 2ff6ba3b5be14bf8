"""A team that the released build started goes on under this build, with no hook missed and nothing stored lost.

The two builds have different modules, so the team is driven only through the `inview` command that is installed.
"""

import contextlib
import json
import shlex
import shutil
import socket
import subprocess
import sys

import pytest

from inview.supervisor.keeper.__main__ import LOOK_FOR_UPGRADE
from inview.workers.mock.server import MockModel
from support import ROOT
from support.builds import ScratchVenv, export_revision, export_work_tree
from support.crew import WAIT_TIMEOUT, Crew, Keyboard, alive, fake, throughout, until
from support.owner import OwnerTerminal

RELEASED = "61fa090"
TOKENS_A_RESPONSE = 1000  # The fake engine always reports this many.


class InstalledTeam(Crew):
    """A team whose `inview` is installed from a source folder, first at the released build."""

    def __init__(self, folder):
        (folder / "team").mkdir()
        super().__init__(folder / "team")
        self.source = folder / "source"
        export_revision(RELEASED, self.source)
        self.venv = ScratchVenv(folder / "venv")
        self.venv.install(self.source)

    def upgrade(self, keep_build_folder):
        """Update the source and install it again. `git pull` leaves what the first install built, as git ignores it."""
        for entry in self.source.iterdir():
            if keep_build_folder and entry.name in ("build", "inview.egg-info"):
                continue
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        export_work_tree(self.source)
        self.venv.install(self.source)

    def run(self, *args, **options):
        command = [self.venv.inview, "-c", self.file, *args]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, **options)

    def rows(self):
        return {row["name"]: row for row in self.json("status")["agents"]}

    def row(self, name):
        return self.rows()[name]

    def service_pids(self):
        return {service["name"]: service["pid"] for service in self.json("status")["services"]}

    def open_cards(self):
        return [(card["agent"], card["kind"]) for card in self.json("cards")]

    def send(self, name, text):
        return self.json("send", name, text)["id"]

    def letter(self, number):
        return next(letter for letter in self.json("mail") if letter["id"] == number)

    def delivered(self, number):
        until(lambda: self.letter(number)["delivered_at"])

    def stored(self):
        return {
            "mail": self.json("mail"),
            "tasks": self.json("task", "list"),
            "cards": self.json("cards", "--all"),
            "events": self.json("events"),
        }

    def sessions(self, name):
        """The conversation of each of the engine's runs, by its own journal."""
        return [start["session"] for start in self.desk(name).journal("start")]

    def tokens_spent(self, name):
        """What the engine really spent, by its own transcript."""
        transcript = self.state / "agents" / name / "engine" / f"{self.sessions(name)[0]}.jsonl"
        lines = transcript.read_text().splitlines() if transcript.exists() else []
        return TOKENS_A_RESPONSE * sum(json.loads(line)["type"] == "response" for line in lines)

    def close(self):
        """pytest shows what this prints for a test that failed."""
        print(self.run("status", "--json").stdout)
        for log in sorted(self.state.glob("logs/*.log")):
            print(f"--- {log.name}\n{log.read_text()[-2500:]}")
        self.cli("down")


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))
    team = InstalledTeam(tmp_path)
    yield team
    team.close()


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


@contextlib.contextmanager
def mcp_server(team, name):
    """Start the agent's MCP server as an engine does, and give a function that calls one of its tools."""
    socket_and_ticket = shlex.split(team.desk(name).journal("start")[-1]["hook"])[-2:]
    command = [team.venv.python, "-I", "-m", "inview.workers.mcp_server", *socket_and_ticket]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def write(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method, **params):
            write(id=method, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        def call(tool, **arguments):
            result = ask("tools/call", name=tool, arguments=arguments)
            assert not result.get("isError"), result
            return result["content"][0]["text"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
        write(method="notifications/initialized")
        yield call
        server.stdin.close()
        server.wait(WAIT_TIMEOUT)


def start_with_a_history(team, model, **more_agents):
    """Start the team, and leave it with mail, tasks and cards in every state."""
    quick_verdict = {"confirm": 0.5}
    agents = {
        "michael": fake(folder="michael"),  # the lead
        "oscar": fake("--no-hooks", watchdog=quick_verdict | {"grace": 3600}),  # has a card that no restart clears
        "pam": fake(watchdog=quick_verdict),  # has an outage that ends, and is then paused
        "toby": fake(),  # is stopped
        "ryan": {
            "command": [sys.executable, "-I", str(ROOT / "tests/support/talker.py")],
            "bridge": "proxy",
            "proxy": {"variable": "MODEL_URL", "upstream": f"{model.url}/v1"},
        },
    }
    team.up(agents | more_agents, lead="michael", mail={"forward_after": 0.5})
    for name in ("toby", "ryan"):
        team.delivered(team.send(name, "Délivré,\nin two lines."))
    team.cli("task", "add", "A task that is done.")
    team.cli("task", "done", "1", "Its report.")
    team.cli("task", "add", "A task that is open.", "--to", "toby")
    until(lambda: "A task that is open." in team.desk("toby").mail())
    team.reaches("toby", activity="idle")
    team.turn("toby", "run:echo released")

    team.turn("oscar")
    team.order("pam", "hooks off")
    team.turn("pam")
    until(lambda: sorted(team.open_cards()) == [("oscar", "out_of_sight"), ("pam", "out_of_sight")])
    team.order("pam", "hooks on", "hook Notification")
    until(lambda: team.open_cards() == [("oscar", "out_of_sight")])
    team.delivered(team.send("oscar", "This is forwarded."))
    until(lambda: all(letter["delivered_at"] for letter in team.json("mail")))  # The lead's notices too.

    for name in ("michael", "oscar", "pam", "toby"):
        usage_is_whole(team, name)
    team.reaches("toby", activity="idle")
    team.cli("pause", "pam")
    team.cli("stop", "toby")
    held = {name: team.send(name, f"This is held for {name}.") for name in ("pam", "toby")}

    stored = team.stored()
    assert {letter["state"] for letter in stored["mail"]} == {"delivered", "forwarded", "held"}
    assert [task["state"] for task in stored["tasks"]] == ["done", "open"]
    assert {card["agent"]: card["closed_at"] is None for card in stored["cards"]} == {"oscar": True, "pam": False}
    return held


def usage_is_whole(team, name):
    until(lambda: team.row(name)["usage"]["tokens"] == team.tokens_spent(name) > 0)


def assert_kept(before, after, may_change=()):
    """Every record is still there, in order, with every field that it had. A newer build may add either."""
    assert len(after) >= len(before)
    for old, new in zip(before, after, strict=False):
        kept = [key for key in old if key not in may_change]
        assert {key: new[key] for key in kept} == {key: old[key] for key in kept}


def assert_stored_whole(before, after):
    assert_kept(before["tasks"], after["tasks"])
    assert_kept(before["events"], after["events"])
    assert len(after["cards"]) == len(before["cards"]), after["cards"]
    # An open card is worded afresh as its agent restarts, and waiting mail as its recipient's state changes.
    for old, new in zip(before["cards"], after["cards"], strict=True):
        assert_kept([old], [new], may_change=() if old["closed_at"] else ("text",))
    assert_kept(before["mail"], after["mail"], may_change=("state", "why", "delivered_at"))
    for old, new in zip(before["mail"], after["mail"], strict=False):
        if old["delivered_at"]:
            assert_kept([old], [new])


def assert_continued_once(team, name):
    until(lambda: len(team.sessions(name)) > 1)
    first, *later = team.sessions(name)
    assert later == [first]
    team.reaches(name, outdated=False, sight="starting" if name == "oscar" else "in_sight")


def assert_proxy_agent_works(team, tokens_before):
    team.reaches("ryan", outdated=False, activity="idle")
    assert team.row("ryan")["usage"]["tokens"] == tokens_before > 0
    team.delivered(team.send("ryan", "Through the new proxy."))
    until(lambda: team.row("ryan")["usage"]["tokens"] > tokens_before)


def assert_recap_has(team, name, commands, mail):
    recap = team.json("recap", name)
    assert [one["command"] for one in recap["commands"]] == commands
    prompts = [prompt["text"] for prompt in recap["prompts"] if prompt["mail"]]
    assert all(text in prompt for text, prompt in zip(mail, prompts, strict=True))
    assert ["An earlier inview" in gap for gap in recap["gaps"]] == [True]


def assert_nothing_went_wrong(team):
    assert sorted(card["agent"] for card in team.json("cards", "--all")) == ["oscar", "pam"]
    assert "card_reopened" not in [event["kind"] for event in team.json("events")]
    assert "fault" not in [event["kind"] for event in team.json("events")]
    for log in team.state.glob("logs/*.log"):
        assert "Traceback" not in log.read_text(), log.name
        assert "Dropped a message" not in log.read_text(), log.name


# Stale files from the first install could break the new build, or could hide that an old process needs one of them.
@pytest.mark.parametrize("keep_build_folder", [True, False], ids=["pulled", "fresh_clone"])
def test_a_running_team_upgrades_in_place(team, model, keep_build_folder):
    held = start_with_a_history(team, model, dwight=fake(folder="dwight"), kelly=fake())
    dwight, kelly = team.desk("dwight"), team.desk("kelly")

    # Dwight keeps trying to write in Michael's folder. An unanswered hook would let that write through.
    steps = []
    for number in range(3000):
        steps += ["Write:" + json.dumps({"file_path": f"../michael/{number}"}), "sleep:0.1"]
    team.order("dwight", shlex.join(["turn", *steps]))
    # Kelly's turn keeps being continued, so she is never idle but can take mail at every Stop hook.
    team.order("kelly", "set think 0.3", "set own_stop_hook 100000", "turn")
    until(lambda: dwight.journal("refused"))
    team.reaches("kelly", activity="working")

    with mcp_server(team, "kelly") as call_old_server:
        before, rows, services = team.stored(), team.rows(), team.service_pids()
        viewer = Keyboard(team.client.paths.socket("terminal", "oscar"))
        team.upgrade(keep_build_folder)

        # The supervisor becomes the new build under its own pid, and replaces the other services.
        supervisor = services.pop("supervisor")
        until(lambda: not any(alive(pid) for pid in services.values()))
        until(lambda: all(team.service_pids().values()) and not team.json("status")["stale"])
        assert team.service_pids()["supervisor"] == supervisor
        for name in ("dwight", "kelly"):
            team.reaches(name, outdated=True, sight="in_sight", worker_pid=rows[name]["worker_pid"])
        assert_stored_whole(before, team.stored())

        # An old worker serves the MCP server of either build, and takes mail from the new router.
        assert "A task that is open." in call_old_server("task_list")
    with mcp_server(team, "kelly") as call_new_server:
        call_new_server("send_mail", to="michael", text="From an old worker.")
    until(lambda: "From an old worker." in team.desk("michael").mail())
    team.delivered(team.send("kelly", "To an old worker."))
    assert kelly.mail().count("To an old worker.") == 1
    assert team.json("why", "kelly")["conversation"] == team.sessions("kelly")[0]
    assert "is in sight" in team.cli("why", "kelly")

    # An old worker cannot draw attach's line, and hangs up on a viewer that asks it to.
    with OwnerTerminal(team, "attach", "kelly") as owner:
        owner.until(lambda: "Oscar" in owner.title)
        owner.press(b"\x1b[O\x1b[I\x1c")
        owner.shows("Attached to Oscar.")
        owner.press(b"\x1d")
        assert (owner.ends(), owner.restored) == (0, True)

    # Idle agents get new workers. Busy, paused and stopped ones, and one that the owner is in, are left as they are.
    assert_continued_once(team, "michael")
    throughout(LOOK_FOR_UPGRADE + 1, lambda: len(team.sessions("oscar")) == 1)
    viewer.socket.shutdown(socket.SHUT_RDWR)
    viewer.socket.close()
    assert_continued_once(team, "oscar")
    assert_proxy_agent_works(team, rows["ryan"]["usage"]["tokens"])
    team.reaches("pam", outdated=True, activity="paused", usage=rows["pam"]["usage"])
    team.reaches("toby", sight="stopped", usage=rows["toby"]["usage"])
    assert [team.letter(number)["state"] for number in held.values()] == ["held", "held"]
    assert [len(team.sessions(name)) for name in ("dwight", "kelly", "pam", "toby")] == [1, 1, 1, 1]

    # A dialog holds Dwight between two writes, so that his count of hooks and his worker's can be compared.
    team.order("dwight", "dialog")
    assert not dwight.journal("end"), "The stream of writes ended before the upgrade did."
    assert not dwight.journal("tool")
    assert not list((team.folder / "michael").iterdir())
    other_hooks = ["SessionStart", "UserPromptSubmit", "PermissionRequest"]
    why = team.json("why", "dwight")
    assert why["evidence"]["hooks"] == len(dwight.journal("refused")) + len(other_hooks)
    assert not why["unseen"]

    team.order("dwight", "esc", "dismiss")
    team.order("kelly", "set own_stop_hook 0")
    team.cli("resume", "pam")
    team.cli("start", "toby")
    for name in ("dwight", "kelly", "pam", "toby"):
        assert_continued_once(team, name)
    for name, number in held.items():
        team.delivered(number)
        assert team.desk(name).mail().count(f"This is held for {name}.") == 1
    for name in ("michael", "oscar", "pam", "toby", "dwight", "kelly"):
        usage_is_whole(team, name)
    assert_stored_whole(before, team.stored())
    assert_nothing_went_wrong(team)


def test_a_team_that_the_released_build_stopped_starts_with_this_one(team, model):
    held = start_with_a_history(team, model)
    proxy_tokens = team.row("ryan")["usage"]["tokens"]
    team.cli("down")
    before = team.stored()

    team.upgrade(keep_build_folder=True)
    assert_stored_whole(before, team.stored())
    assert_recap_has(team, "toby", ["echo released"], ["Délivré,", "A task that is open."])

    team.cli("up", "--detach")
    team.reaches("pam", activity="paused")
    assert team.letter(held["pam"])["state"] == "held"
    team.cli("resume", "pam")
    for name in ("michael", "oscar", "pam", "toby"):
        assert_continued_once(team, name)
    for name, number in held.items():
        team.delivered(number)
        assert team.desk(name).mail().count(f"This is held for {name}.") == 1
    assert_proxy_agent_works(team, proxy_tokens)
    for name in ("michael", "oscar", "pam", "toby"):
        usage_is_whole(team, name)
    assert_stored_whole(before, team.stored())
    assert_nothing_went_wrong(team)
    team.turn("toby", "run:echo upgraded")
    mail = ["Délivré,", "A task that is open.", "This is held for toby."]
    assert_recap_has(team, "toby", ["echo released", "echo upgraded"], mail)
