"""Stands in for the files that Gemini CLI writes."""

import json
from datetime import UTC, datetime
from pathlib import Path

import support

RECORDINGS = support.RECORDINGS / "gemini"
FIRST, SECOND, THIRD = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "123")
PROMPT = {"id": "p", "type": "user", "content": [{"text": "Hello"}]}


def write(file, *values):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(value) + "\n" for value in values))
    return file


def append(file, *records):
    with file.open("a") as lines:
        lines.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def save(file, value):
    """Gemini saves many files by renaming, which replaces a link."""
    return write(file.with_name("saving.tmp"), value).replace(file)


def temp_of(engine):
    return engine.mail_folder().parent


def home_of(launch):
    return Path(launch.env["GEMINI_CLI_HOME"], ".gemini")


def stamp(seconds_ahead):
    return datetime.fromtimestamp(datetime.now().timestamp() + seconds_ahead, UTC).isoformat()


def session(project, conversation, started, *records, name="a"):
    file = project / "chats" / f"session-{name}-{conversation[:8]}.jsonl"
    return write(file, {"sessionId": conversation, "startTime": stamp(started)}, *records)


def hear(engine, payload):
    hook = engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))
    assert not engine.faults
    return hook
