import signal
import subprocess

import pytest

from support.crew import INVIEW, alive, fake, throughout, until
from support.owner import OwnerTerminal

CTRL_C = b"\x03"
QUESTION = "Stop the team?"


def set_to_work(crew):
    until(lambda: crew.desk("kelly").journal("start"))
    crew.order("kelly", "turn sleep:600")
    return crew.reaches("kelly", activity="working")["pid"]


def test_up_tells_what_happens_and_asks_before_it_stops_work(crew):
    crew.write({"kelly": fake()})
    with OwnerTerminal(crew, "up", columns=200, rows=50) as owner:
        owner.shows("Ctrl-C stops the team")
        crew.delivered(number := crew.send("kelly", "\x1b[2Jhello"))
        engine = set_to_work(crew)
        crew.order("kelly", "hooks off", "esc", "turn work:600")
        owner.shows("Needs you")
        assert owner.emulator.text().count(f"Mail {number} ") == 1
        assert r"\x1b[2Jhello" in owner.emulator.text()

        owner.press(CTRL_C)
        owner.shows(QUESTION)
        owner.press(b"\r")
        owner.shows("The team keeps running.")
        assert alive(engine)
        owner.press(CTRL_C)
        owner.until(lambda: owner.emulator.text().count(QUESTION) == 2)
        owner.press(b"y\r")
        assert owner.ends() == 0
        assert not alive(engine)
        assert not crew.client.running


def test_sigterm_asks_nothing(crew):
    crew.write({"kelly": fake()})
    with OwnerTerminal(crew, "up") as owner:
        owner.shows("Ctrl-C stops the team")
        engine = set_to_work(crew)
        owner.process.kill(signal.SIGTERM)
        assert owner.ends() == 0
        assert not alive(engine)


def test_with_no_terminal_an_interrupt_asks_nothing(crew):
    crew.write({"kelly": fake()})
    command = [INVIEW, "-c", crew.file, "up"]
    with subprocess.Popen(
        command,
        env=crew.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "The team is up" in process.stdout.readline()
        engine = set_to_work(crew)
        process.send_signal(signal.SIGINT)
        assert QUESTION not in process.communicate(timeout=60)[0]
    assert process.returncode == 0
    assert not alive(engine)


def test_a_hang_up_leaves_the_team_running_even_at_the_question(crew):
    crew.write({"kelly": fake()})
    with OwnerTerminal(crew, "up") as owner:
        owner.shows("Ctrl-C stops the team")
        engine = set_to_work(crew)
        owner.press(CTRL_C)
        owner.shows(QUESTION)
        owner.process.ptyproc.fileobj.close()
        until(lambda: not owner.process.isalive())
    throughout(0.5, lambda: alive(engine) and crew.client.pid("supervisor"))


@pytest.mark.parametrize(
    "damage", [lambda file: file.write_text("agents: ["), lambda file: file.unlink()], ids=["broken", "gone"]
)
def test_down_needs_no_config(crew, damage):
    crew.up({"kelly": fake()})
    engine = crew.desk("kelly").journal("start")[0]["pid"]
    assert crew.client.running
    damage(crew.file)
    result = subprocess.run([INVIEW, "down"], cwd=crew.folder, env=crew.env, capture_output=True, text=True, check=True)
    assert result.stdout == "The team is down.\n"
    assert not alive(engine)
