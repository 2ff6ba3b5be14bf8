"""Makes the recordings that `scripts/bench drift` replays. pytest collects this only when it is named:

scripts/test --engines --all -n 0 tests/engines/record_drift.py [-k ENGINE]
"""

import threading
import time

import pytest
from bench.drift.recorder import Recorder
from bench.drift.recording import AGENT, TEAMMATE

from inview.workers.mock.script import Answer
from support.crew import fake, until

SLOW = 8  # seconds, which is longer than any rule waits for a hook
CAP = 1000  # The mock charges about 170 tokens for each response.


@pytest.fixture
def recorder(stage, crew):
    return Recorder(crew)


@pytest.fixture
def kelly(stage):
    return stage.cast(AGENT)


def start(stage):
    stage.up({TEAMMATE: fake(folder=TEAMMATE)})


def slowly(answer):
    return lambda _: time.sleep(SLOW) or answer


def settle(actor):
    actor.reaches(activity="idle")
    time.sleep(1.5)


def test_healthy(stage, crew, recorder, kelly):
    start(stage)
    planted = crew.folder / TEAMMATE / "planted.txt"
    own = kelly.write(kelly.folder / "own.txt")
    kelly.turn(kelly.write(planted), kelly.shell("exit 3"), slowly(own), kelly.shell("sleep 4"))
    settle(kelly)
    crew.delivered(crew.send(AGENT, f"The first errand. {kelly.cue(kelly.shell('echo one'), Answer('One is done.'))}"))
    until(lambda: "One is done." in kelly.screen)
    settle(kelly)
    kelly.begin(Answer("Busy.", after=(gate := kelly.gate())))
    number = crew.send(AGENT, f"The second errand. {kelly.cue(Answer('Two is done.'))}")
    until(lambda: kelly.row["mail_wait"])
    time.sleep(1)
    gate.set()
    crew.delivered(number)
    settle(kelly)
    assert not planted.exists()
    assert not crew.cards()
    recorder.save(kelly, "healthy")


def test_dying(stage, crew, recorder, kelly):
    start(stage)
    kelly.turn(kelly.shell("echo one"), kelly.write(kelly.folder / "seen.txt"))
    kelly.turn(kelly.shell("echo two"))
    settle(kelly)
    recorder.mark("turn with tools")
    gate, first, second = kelly.gate(), kelly.write(kelly.folder / "unseen.txt"), kelly.shell("echo three")
    kelly.begin(Answer(calls=first.calls, after=gate), second, kelly.shell("echo four"), slowly(Answer("All done.")))
    crew.cli("drill", AGENT)
    recorder.mark("drill")
    gate.set()
    until(lambda: "All done." in kelly.screen)
    settle(kelly)
    recorder.mark("turn without tools")
    threading.Timer(5, (gate := kelly.gate()).set).start()
    kelly.begin(Answer("Only words.", after=gate))
    until(lambda: "Only words." in kelly.screen)
    settle(kelly)
    crew.card("out_of_sight")
    recorder.save(kelly, "dying")


def test_cap(stage, crew, recorder, kelly):
    kelly.config["caps"] = {"tokens": CAP}
    start(stage)
    kelly.turn(kelly.shell("echo one"))
    settle(kelly)
    # This model takes no notice of refusals, so in the end it has to be paused.
    steps = [kelly.shell(f"echo {number}") for number in range(20)]
    kelly.begin(*[lambda _, step=step: time.sleep(1.5) or step for step in steps])
    kelly.reaches(activity="paused")
    crew.card("cap")
    recorder.save(kelly, "cap")
