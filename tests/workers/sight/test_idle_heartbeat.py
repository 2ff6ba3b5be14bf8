"""An idle worker only repeats its heartbeat, and must still notice all that happens."""

import json
import time
from pathlib import Path

from inview.workers.worker import LIVELY_FOR
from support.crew import fake, throughout


def test_a_long_idle_agent_stays_in_sight_and_a_reload_or_a_silent_record_still_reaches_the_table(crew):
    crew.up({"kelly": fake(), "oscar": fake()}, watchdog={"confirm": 0.5})
    for name in ("kelly", "oscar"):
        crew.turn(name)
        crew.reaches(name, activity="idle")
    throughout(LIVELY_FOR + 3, lambda: {crew.row(name)["sight"] for name in ("kelly", "oscar")} == {"in_sight"})

    (transcript,) = Path(crew.client.paths.agent("oscar", "engine")).glob("*.jsonl")
    with transcript.open("a") as file:
        file.write(json.dumps({"type": "tool", "at": time.time(), "id": "unseen", "name": "Bash"}) + "\n")
    crew.config["agents"]["kelly"]["caps"] = {"tokens": 1}
    crew.save()
    crew.cli("reload")
    assert (crew.card("cap")["agent"], crew.card("out_of_sight")["agent"]) == ("kelly", "oscar")
