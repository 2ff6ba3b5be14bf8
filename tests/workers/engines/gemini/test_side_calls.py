"""Counting the calls that only Gemini CLI's telemetry shows."""

import json
from pathlib import Path

import pytest

from support.gemini_files import FIRST, home_of, session, stamp, temp_of, write


def telemetry(launch):
    return json.loads((home_of(launch) / "settings.json").read_text()).get("telemetry")


def response(role):
    counts = {"input": 100, "output": 7, "cached_content": 30, "thoughts": 3, "tool": 5, "total": 115}
    said = {"event.name": "gemini_cli.api_response", "event.timestamp": stamp(0), "prompt_id": "p", "model": "flash"}
    said |= {f"{name}_token_count": count for name, count in counts.items()}
    return json.dumps({"attributes": said | {"role": role}}, indent=2) + "\n"


def test_side_calls_are_counted_once_and_the_file_is_emptied(make):
    engine = make()
    file = Path(telemetry(engine.launch(None))["outfile"])
    session(temp_of(engine), FIRST, 1)
    (feed,) = engine.find_transcripts(0).subagents
    text = response("main") + response("subagent") + json.dumps({"metrics": []}, indent=2) + "\n"
    text += response("main")[:50]  # A killed Gemini left this.
    text += response("utility_router") + response("utility_compressor")
    position, spent = 5, []  # An earlier run has read five.
    for part in (text[:-20], text[-20:], ""):
        with file.open("a") as end:
            end.write(part)
        position, entries = engine.read_feed(feed, position, 0, 1 << 20)
        spent.append([record for entry in entries for record in engine.read_line(entry, False)])
    assert list(map(len, spent)) == [1, 1, 0]
    assert [(each.model, each.input, each.output, each.cache_read, each.side) for each in spent[0]] == [
        ("flash", 75, 10, 30, True)
    ]
    assert (file.stat().st_size, file.stat().st_mode & 0o777) == (0, 0o600)


@pytest.mark.parametrize("place", ["own settings", "project settings", "variable", ".env"])
def test_telemetry_that_the_owner_has_set_is_left_alone(make, owners, tmp_path, place):
    assert telemetry(make().launch(None))["logPrompts"] is False
    own = {"enabled": False} if place == "own settings" else None
    if own:
        write(owners / "settings.json", {"telemetry": own})
    elif place == "project settings":
        write(tmp_path / "project/.gemini/settings.json", {"telemetry": {"target": "gcp"}})
    elif place == ".env":
        (tmp_path / ".env").write_text("GEMINI_TELEMETRY_TARGET=gcp\n")
    assert telemetry(make(env={"GEMINI_TELEMETRY_TARGET": "gcp"} if place == "variable" else {}).launch(None)) == own
