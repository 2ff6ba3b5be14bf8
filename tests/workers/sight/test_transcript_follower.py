"""Following a transcript that is written in pieces, rewritten, or huge."""

import json
import time

import pytest

from inview.config.team import Agent
from inview.workers.engines.facts import Prompted, Setup, Spent
from inview.workers.engines.fake import Fake
from inview.workers.engines.fault_guard import GuardedEngine
from inview.workers.sight import transcript_follower


def line(at, turn, kind="prompt"):
    usage = {"id": turn, "model": "m", "input": 1, "output": 1}
    return json.dumps({"type": kind, "at": at, "turn": turn} | usage) + "\n"


@pytest.fixture
def follow(tmp_path):
    def follow(offsets=None, started_at=100):
        setup = Setup(
            agent=Agent(name="k", command=("x",), cwd="/"), env={}, private=tmp_path, mail_folder=tmp_path, hook=()
        )
        (tmp_path / "1.session").write_text("talk")
        reader = transcript_follower.TranscriptFollower(
            GuardedEngine(Fake, setup), {} if offsets is None else offsets, started_at, lambda *_: None
        )
        reader.discover(1)
        return reader

    return follow


def turns(reader):
    return [record.turn for record in reader.poll() if isinstance(record, Prompted)]


def test_each_record_of_this_run_is_read_once_even_in_pieces_or_after_a_rewrite(tmp_path, follow):
    reader, file = follow(), tmp_path / "talk.jsonl"
    assert turns(reader) == []
    assert reader.describe(False).startswith("missing")
    text = line(50, "history") + line(101, "one") + line(102, "two")
    file.write_text(text[:-9])
    assert turns(reader) == ["one"]
    with file.open("a") as rest:
        rest.write(text[-9:])
    assert turns(reader) == ["two"]
    file.write_text(line(102, "two") + line(103, "three"))
    assert turns(reader) == ["three"]
    assert turns(reader) == []


def test_what_the_last_run_left_unread_counts_only_as_usage(tmp_path, follow):
    file = tmp_path / "talk.jsonl"
    file.write_text((read := line(1, "read", "response")) + line(2, "unread", "response"))
    reader = follow({str(file): len(read)}, started_at=time.time() + 10)
    assert reader.poll() == [Spent(2, "unread", "m", 1, 1)]


def test_a_huge_transcript_is_read_a_part_at_a_time(tmp_path, follow, monkeypatch):
    monkeypatch.setattr(transcript_follower, "CHUNK", 1000)
    (tmp_path / "talk.jsonl").write_text("".join(line(101, str(number)) for number in range(100)))
    reader = follow()
    found = turns(reader)
    assert reader.behind
    while reader.behind:
        found += turns(reader)
    assert found == [str(number) for number in range(100)]


def test_a_transcript_is_not_called_missing_only_because_this_run_has_had_no_turn(tmp_path, follow):
    reader, file = follow(), tmp_path / "talk.jsonl"
    reader.poll()
    assert reader.describe(False, has_worked=False).startswith("none yet")
    file.write_text(history := line(50, "history"))
    reader = follow({str(file): len(history)})
    reader.poll()
    assert reader.describe(False, has_worked=False) == f"{file}, which shows no turn in this run yet"
    assert reader.describe(False).startswith("missing: nothing has been added")
