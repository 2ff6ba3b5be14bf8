"""An idle worker only repeats its heartbeat, and must still notice all that happens."""

import json
import shlex
import time
from pathlib import Path

from inview.workers.worker import LIVELY_FOR
from support.crew import FAKE, fake, throughout, until


def test_a_long_idle_agent_stays_in_sight_and_a_reload_or_a_silent_record_still_reaches_the_table(crew):
    crew.up({"kelly": fake(), "oscar": fake()}, watchdog={"confirm": 0.5})
    for name in ("kelly", "oscar"):
        crew.turn(name)
        crew.reaches(name, activity="idle")
    throughout(LIVELY_FOR + 3, lambda: {crew.row(name)["sight"] for name in ("kelly", "oscar")} == {"in_sight"})

    (transcript,) = Path(crew.client.paths.agent("oscar", "engine")).glob("*.jsonl")
    with transcript.open("a") as file:
        usage = {"id": "late", "turn": "", "model": "claude-sonnet-4-5", "input": 7, "output": 0}
        file.write(json.dumps({"type": "response", "at": time.time(), **usage}) + "\n")
    crew.config["agents"]["kelly"]["caps"] = {"tokens": 1}
    crew.save()
    crew.cli("reload")
    assert crew.card("cap")["agent"] == "kelly"
    until(lambda: crew.row("oscar")["usage"]["tokens"] == 1007)
    throughout(1, lambda: not crew.cards("out_of_sight"))  # Its terminal was still, so that was another process.


def test_a_version_that_is_learnt_after_the_agent_has_gone_idle_is_saved_as_good(crew):
    (program := crew.folder / "engine").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && { until [ -e go ]; do sleep 0.1; done; exec echo 1.2.3; }\n'
        f'exec {shlex.join(FAKE)} "$@"\n'
    )
    program.chmod(0o755)
    crew.up({"kelly": fake(command=["./engine"])})
    crew.turn("kelly")
    saved = Path(crew.client.paths.agent("kelly", "memory.json"))
    throughout(LIVELY_FOR + 2, lambda: not json.loads(saved.read_text())["good_version"])
    (crew.folder / "go").touch()
    assert until(lambda: json.loads(saved.read_text())["good_version"]) == "1.2.3"
