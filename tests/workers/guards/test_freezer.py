"""A pause and the databases that an engine shares with the owner's other copies of it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from inview.supervisor.process.tree import ProcessTracker
from inview.workers.guards import freezer
from support.crew import frozen, until

WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("PRAGMA journal_mode = WAL")
database.execute("BEGIN IMMEDIATE")
print(flush=True)
input()
database.execute("COMMIT")
input()
"""


@pytest.fixture
def writer(tmp_path):
    """It is in a transaction until it is given a line."""
    command = [sys.executable, "-I", "-S", "-c", WRITER, tmp_path / "shared.db"]
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


@pytest.fixture
def pause(writer):
    (processes := ProcessTracker()).enrol("run", writer.pid)
    return freezer.Freezer(processes, "run", "shim.py")


def freezes(pause):
    pause.try_to_freeze(replied_at=-100)
    return pause.frozen


def test_a_write_is_let_finish_before_the_freeze(writer, pause, tmp_path):
    assert not freezes(pause)
    writer.stdin.write(b"\n")
    until(lambda: freezes(pause) and frozen(writer.pid))
    with closing(sqlite3.connect(tmp_path / "shared.db", timeout=0)) as other:
        other.execute("BEGIN IMMEDIATE")


def test_a_transaction_that_does_not_end_is_frozen_and_later_woken(writer, pause, monkeypatch):
    monkeypatch.setattr(freezer, "LOCK_TIMEOUT", 0.1)
    until(lambda: freezes(pause) and frozen(writer.pid))
    pause.thaw()
    writer.stdin.write(b"\n\n")
    assert writer.wait(30) == 0
