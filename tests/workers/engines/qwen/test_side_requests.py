"""Qwen Code: counting the requests that it makes for its own sake."""

import json
import os
from pathlib import Path

from support.qwen import OLD, stored, write


def telemetry(prompt_id, second):
    counts = {f"{name}_token_count": 5 for name in ("input", "output", "cached_content", "total")}
    event = {"event.name": "qwen-code.api_response", "event.timestamp": f"2027-01-01T00:00:{second:02}.000Z"}
    return json.dumps({"attributes": event | counts | {"prompt_id": prompt_id}}, indent=2) + "\n"


def test_each_side_request_is_counted_once_and_their_file_stays_small(make, tmp_path):
    def run():
        engine = make(capped=True, conversation=OLD)
        file = Path(engine.launch(None).env["QWEN_TELEMETRY_OUTFILE"])
        (feed,) = engine.find_transcripts(os.getpid()).subagents
        return engine, file, feed

    def counted(text):
        nonlocal position
        with file.open("a") as end:
            end.write(text)
        position, entries = engine.read_feed(feed, position, 0, 1 << 20)
        return [spent.at % 60 for entry in entries for spent in engine.read_line(entry, False) if spent.side]

    stored(tmp_path, tmp_path / "project")
    position, (engine, file, feed) = None, run()
    assert file.stat().st_mode & 0o077 == 0
    late = telemetry("side-query:web-fetch", 3)
    assert counted(telemetry("side-query:title", 1) + telemetry("main########0", 2) + late[:50]) == [1]
    assert counted(late[50:] + late[:90]) == [3]
    engine, file, feed = run()
    assert counted(telemetry("prompt_suggestion", 4)) == [4]
    assert counted(json.dumps({"metrics": "x" * (1 << 20)}, indent=2) + "\n") == []
    assert file.stat().st_size == 0
    assert counted(telemetry("side-query:title", 5)) == [5]


def test_the_owners_telemetry_is_left_alone(make, tmp_path):
    def is_redirected(*args, capped=True, **options):
        return "QWEN_TELEMETRY_OUTFILE" in make(*args, capped=capped, **options).launch(None).env

    assert is_redirected()
    assert not is_redirected(capped=False)
    assert not is_redirected("--telemetry")
    assert not is_redirected(env={"QWEN_TELEMETRY_ENABLED": "1"})
    for name, text in (
        (".env", "QWEN_TELEMETRY_ENABLED=1"),
        ("system/settings.json", {"telemetry": {"enabled": True}}),
    ):
        file = write(tmp_path / name, text)
        assert not is_redirected()
        file.unlink()
