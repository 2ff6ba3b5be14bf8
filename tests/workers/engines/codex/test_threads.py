"""Which of Codex's threads is the conversation."""

import json
import subprocess
import sys
import time
from datetime import datetime
from types import SimpleNamespace

import psutil
import pytest

from inview.workers.engines import facts
from support.codex import (
    SCREENS,
    drawn,
    event,
    hear,
    read,
)


def test_transcripts_follow_the_files_that_the_process_holds(make, tmp_path):
    today = (tmp_path / "elsewhere" / time.strftime("sessions/%Y/%m/%d")).resolve()
    today.mkdir(parents=True)

    def rollout(thread, session=None):
        header = {"id": thread, "session_id": session or thread, "source": {"subagent": "review"} if session else "cli"}
        path = today / f"rollout-{thread}.jsonl"
        path.write_text(json.dumps({"payload": header}) + "\n")
        return path

    first, cleared, closed_subagent, _teammates = rollout("1"), rollout("2"), rollout("3", "1"), rollout("4")
    engine = make(env={"CODEX_HOME": str(tmp_path / "elsewhere")})
    holder = "import sys; held = [(open(line.strip(), 'a'), print(flush=True)) for line in sys.stdin]"
    pipe = subprocess.PIPE
    with subprocess.Popen(["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", holder], 0, None, pipe, pipe) as run:

        def after_opening(path):
            run.stdin.write(f"{path}\n".encode())
            run.stdout.readline()
            return engine.find_transcripts(run.pid)

        assert engine.find_transcripts(run.pid) is None
        assert after_opening(first) == facts.Transcripts("1", first, (closed_subagent,))
        assert after_opening(cleared) == facts.Transcripts("2", cleared, (first, closed_subagent))
        prompt = event(type="item_completed", thread_id="1", item={"type": "UserMessage"})
        read(engine, prompt | {"timestamp": datetime.now().isoformat()}, False)
        assert engine.find_transcripts(run.pid).conversation == "1"


FIRST, SECOND, THIRD = (f"0000000{number}-aaaa-7bbb-8ccc-dddddddddddd" for number in (1, 2, 3))


class MacCodex:
    """A Codex process as psutil shows it on macOS, where an open file has no mode."""

    def __init__(self, engine, home):
        self.engine, self._home, self._open = engine, home, []

    def open_files(self):
        return [SimpleNamespace(path=str(path), fd=3) for path in self._open]

    def locks(self, thread):
        self._open.append(self._home / f"thread-writer-locks/{thread}.lock")

    def opens(self, thread, **header):
        self._open.append(path := self._home / f"rollout-{thread}.jsonl")
        path.write_text(json.dumps({"payload": {"id": thread, "source": "cli", **header}}) + "\n")

    def begins(self, thread, **header):
        self.locks(thread)
        self.opens(thread, **header)

    def shows(self, thread, screen="idle"):
        """Returns the input box."""
        self.engine.find_transcripts(1)
        (terminal := drawn(SCREENS[screen])).feed(f"\x1b]0;kelly | {thread[:29]}...\x07".encode())
        return self.engine.read_screen(terminal).box

    @property
    def conversation(self):
        return self.engine.find_transcripts(1).conversation


@pytest.fixture
def mac(make, tmp_path, monkeypatch):
    process = MacCodex(make(), tmp_path)
    monkeypatch.setattr(psutil, "Process", lambda pid: process)
    process.begins(FIRST)
    return process


def test_a_rollout_that_is_only_read_is_not_taken_for_the_conversation(mac):
    assert mac.conversation == FIRST
    mac.opens(SECOND)
    assert mac.conversation == FIRST


def test_the_conversation_is_the_one_in_the_title_even_before_its_first_turn(mac):
    mac.locks(SECOND)
    assert (mac.shows(SECOND), mac.conversation) == ("", SECOND)
    assert hear(mac.engine, {"hook_event_name": "SessionStart", "session_id": FIRST}).conversation is None
    assert (mac.shows(FIRST), mac.conversation) == ("", FIRST)


@pytest.mark.parametrize("screen", ["idle", "draft_cursor_at_start"])
def test_a_side_chat_has_no_box_to_type_in_whether_it_is_saved_or_not(mac, screen):
    mac.shows(FIRST)
    mac.begins(SECOND, attached_thread=True)
    for side_chat in (SECOND, THIRD):
        assert (mac.shows(side_chat, screen), mac.conversation) == (None, FIRST)
    assert hear(mac.engine, {"hook_event_name": "SessionStart", "session_id": THIRD}).subagent
