"""`wait`, `send --wait` and `send --now`, run as a script would run them."""

import json
import shlex
import signal
import subprocess

import pytest

from support.crew import INVIEW, fake, plain, until
from support.team_tools import tool_step


@pytest.fixture
def start(crew):
    """Starts a command, and leaves it running."""
    started = []

    def start(*args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen([INVIEW, "-c", crew.file, *args], env=crew.env, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def ended(process):
    out, err = process.communicate(timeout=45)
    assert "Traceback" not in err
    return process.returncode, out, err


def gate(path):
    """A tool that runs until the test makes this file."""
    return f"run:until [ -e {path} ]; do sleep 0.05; done"


def test_wait_follows_the_mail_and_tells_of_a_request(crew, start):
    crew.up({"ann": fake("--do", "answers First.", prompt="Begin.")})
    assert crew.cli("wait", "ann") == "Ann is idle. Its last message:\nFirst.\n"
    assert not crew.row("ann")["done"]

    crew.order("ann", "plan 'ask:echo hello'", "answers 'Second \x1b[2J'")
    crew.send("ann", "Go on.")
    idle = start("wait", "ann", "--until", "idle", "--json")
    said = crew.cli("wait", "ann")
    assert said.startswith("Ann is blocked: it asks")
    assert "echo hello" in said
    assert "asks" in idle.stderr.readline()
    crew.cli("answer", "ann", "allow")
    status, out, _ = ended(idle)
    assert (status, json.loads(out)["last_message"]) == (0, "Second \x1b[2J")
    assert "\x1b" not in crew.cli("wait", "ann")


def test_wait_says_why_it_ends_early(crew, start, tmp_path):
    crew.up({"ann": fake(), "bob": fake(), "cy": fake()})
    # These take seconds to say anything, so they run beside the other checks.
    interrupted, orphaned = (start("wait", "ann", "--until", "blocked") for _ in range(2))
    crew.cli("stop", "bob")
    stopped = start("wait", "bob")
    assert crew.run("wait", "ann", "--until", "blocked", "--timeout", "0.2").returncode == 124
    own = shlex.join([INVIEW, "-c", str(crew.file), "send", "cy", "--wait", "Hello, me."])
    crew.turn("cy", f"run:{own} 2>{tmp_path}/said; echo $? >>{tmp_path}/said")
    assert (tmp_path / "said").read_text().endswith("while it waits.\nNothing was sent.\n3\n")
    assert not crew.client.mail()

    assert interrupted.stderr.readline() == orphaned.stderr.readline() == "Ann is idle.\n"
    interrupted.send_signal(signal.SIGINT)
    assert ended(interrupted)[:2] == (130, "")
    assert ended(stopped) == (3, "", "Bob is stopped. To start it: `inview start bob`\n")
    crew.cli("down")
    assert ended(orphaned)[:2] == (3, "")
    late = crew.run("send", "ann", "--wait", "Later.")
    assert (late.returncode, late.stdout) == (3, "")
    assert "not running" in late.stderr


def test_each_sender_gets_the_whole_answer_to_its_own_mail(crew, start, tmp_path):
    crew.up({"ann": fake()})
    long = "x" * 5000
    crew.order("ann", f"answers Earlier. {long} Two. Later.", shlex.join(["turn", gate(tmp_path / "go")]))
    crew.reaches("ann", activity="working")
    one = start("send", "ann", "--wait", "One?")
    assert one.stderr.readline().startswith("Mail 1 to Ann is queued")
    two = start("send", "ann", "--wait", "--json", "Two?")
    two.stderr.readline()
    crew.send("ann", "Something else.")
    (tmp_path / "go").touch()
    assert ended(one)[:2] == (0, f"{long}\n")
    assert json.loads(ended(two)[1])["answer"] == "Two."
    crew.reaches("ann", done=True, last_message="Later.")

    crew.order("ann", shlex.join(["plan", tool_step("reply", id=4, text="It is 42.")]), "answers Replied.")
    assert crew.cli("send", "ann", "--wait", "-", input="How many?") == "It is 42.\n\nReplied.\n"
    assert not crew.client.inbox(unread_only=True)
    assert not crew.row("ann")["done"]


def test_the_answer_comes_after_a_restart_or_from_the_lead_and_esc_is_no_answer(crew, start, tmp_path):
    crew.up({"lee": fake(), "ann": fake(), "mute": fake(can_receive_inbox=False)}, lead="lee")
    crew.order("ann", shlex.join(["plan", gate(tmp_path / "never")]))
    asking = start("send", "ann", "--wait", "Take your time.")
    until(lambda: crew.client.mail() and crew.state_of(1) == "delivered")
    crew.cli("restart", "ann")
    assert ended(asking)[:2] == (0, "Done.\n")
    assert "carry on" in crew.desk("ann").mail()
    assert crew.inspection("ann").finished.for_owner

    crew.order("lee", "answers 'I took it.'")
    answer = crew.json("send", "mute", "Anyone?", "--wait")
    assert (answer["answered_by"], answer["answer"]) == ("lee", "I took it.")

    crew.order("ann", shlex.join(["plan", gate(tmp_path / "never")]))
    asking = start("send", "ann", "--wait", "Take your time.")
    until(lambda: [mail["state"] for mail in crew.client.mail("ann") if mail["kind"] == "mail"] == ["delivered"] * 2)
    crew.order("ann", "esc")
    assert ended(asking)[:2] == (4, "")
    assert crew.cli("wait", "ann") == "Ann is idle. Its last turn was interrupted.\n"


def test_urgent_mail_follows_a_tool_and_is_repeated_if_the_engine_drops_it(crew, tmp_path):
    crew.up({"ann": fake(), "bob": plain()})
    crew.reaches("bob", sight="in_sight")
    assert "cannot arrive before the end of a turn" in crew.cli("send", "bob", "--now", "Hurry.")
    crew.delivered(1)

    desk = crew.desk("ann")
    crew.order("ann", shlex.join(["turn", gate(tmp_path / "one"), gate(tmp_path / "two")]))
    crew.reaches("ann", activity="working")
    later = crew.send("ann", "Later.")
    urgent = crew.json("send", "ann", "Now.", "--now")
    assert urgent["now"]
    (tmp_path / "one").touch()
    crew.delivered(urgent["id"])
    assert "Later." not in desk.mail()
    (tmp_path / "two").touch()
    crew.delivered(later)

    crew.order("ann", "set deaf 1", shlex.join(["turn", gate(tmp_path / "three")]))
    crew.reaches("ann", activity="working")
    unheard = crew.json("send", "ann", "Once more.", "--now")["id"]
    (tmp_path / "three").touch()
    until(lambda: len(desk.journal("end")) == 2)
    crew.order("ann", "set deaf 0")
    crew.delivered(unheard)
    assert desk.mail().count("Once more.") == desk.mail().count("Now.") == 1
    assert not crew.json("send", "ann", "And again.", "--now")["now"]
    assert crew.row("ann")["sight"] == "in_sight"


def test_a_wait_gives_up_at_the_teams_cap(crew):
    crew.up({"ann": fake("--do", "turn")}, caps={"tokens": 1})
    crew.card("cap")
    waited = crew.run("wait", "ann", "--timeout", "0.1")
    assert waited.returncode == 3
    assert "The team has reached its cap" in waited.stderr
