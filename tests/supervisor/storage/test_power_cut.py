"""A power cut, as what it leaves: a file that was never flushed is empty, cut short or filled with zeros."""

import contextlib
import fcntl
import os
import threading

import pytest

from inview.supervisor.notify import sending
from inview.supervisor.notify.notices import Notice, Receipt
from inview.supervisor.process import durable
from inview.supervisor.storage import database
from support.crew import WAIT_TIMEOUT, fake, until

WHOLE = b'{"text":"%b"}' % (b"x" * 2000)


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "memory.json"
    durable.finish(WAIT_TIMEOUT)


@pytest.mark.parametrize("left", [b"", WHOLE[:1024], WHOLE[:512] + bytes(len(WHOLE) - 512)], ids=len)
def test_a_file_that_was_cut_short_is_read_from_its_flushed_copy(path, left):
    durable.save_json(str(path), b"{}")
    durable.save_json(str(path), WHOLE)
    durable.finish(WAIT_TIMEOUT)
    path.write_bytes(left)
    assert durable.load_json(str(path)) == WHOLE


def test_a_file_that_the_owner_edited_or_moved_away_is_taken_as_it_is(path):
    durable.save_json(str(path), WHOLE)
    durable.finish(WAIT_TIMEOUT)
    for edited in (b"{oops", b"{}".ljust(512)):
        path.write_bytes(edited)
        assert durable.load_json(str(path)) == edited
    path.unlink()
    with pytest.raises(FileNotFoundError):
        durable.load_json(str(path))


def test_a_slow_disk_holds_up_no_save_and_on_macos_the_drive_itself_is_flushed(path, monkeypatch):
    disk, flushed = threading.Event(), []

    def full_flush(descriptor, command):
        disk.wait(WAIT_TIMEOUT)
        flushed.append((command, os.fstat(descriptor).st_ino))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_flush)
    for data in (b"1", b"2", WHOLE):
        durable.save_json(str(path), data)
    assert (path.read_bytes(), flushed) == (WHOLE, [])
    disk.set()
    durable.finish(WAIT_TIMEOUT)
    assert flushed[-2:] == [(51, os.stat(f"{path}.flushed").st_ino), (51, path.parent.stat().st_ino)]


def test_sqlite_flushes_the_drive_itself_on_macos(tmp_path):
    with contextlib.closing(database.open_database(str(tmp_path / "mail.db"), [])) as opened:
        assert opened.execute("PRAGMA fullfsync").fetchone()[0] == 1


def test_an_agent_keeps_its_conversation_and_its_spend(crew):
    crew.up({"kelly": fake()})
    crew.turn("kelly")
    spent = until(lambda: crew.row("kelly")["usage"]["cost"])
    crew.cli("down")
    for name in ("agents/kelly/memory.json", "spend/kelly.json"):
        (crew.state / name).write_bytes(b"")
    crew.cli("up", "--detach")
    first, second = until(lambda: len(starts := crew.desk("kelly").journal("start")) == 2 and starts)
    assert first["session"] == second["session"]
    assert crew.reaches("kelly", sight="in_sight")["usage"]["cost"] == spent


@pytest.mark.parametrize(("state", "expected"), [("open", ["sent"]), ("cleared", ["flushed", "flushed", "sent"])])
def test_an_all_clear_waits_for_the_disk_and_an_alarm_does_not(path, monkeypatch, state, expected):
    steps = []
    monkeypatch.setattr(sending.signal, "alarm", lambda _: None)
    monkeypatch.setattr(durable, "flush", lambda _: steps.append("flushed"))
    monkeypatch.setattr(sending, "carry", lambda *_: steps.append("sent"))
    meanwhile = Receipt(0, unconfirmed=frozenset({("1", state)}))
    sending.run_job(sending.SendJob("desktop", Notice("Title", "Body"), (str(path), Receipt(0)), meanwhile))
    assert steps == expected
