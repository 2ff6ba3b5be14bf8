"""Each engine's format, as `support/transcripts.py` writes it. tests/engines checks the same against the engines."""

import json
import time
import tracemalloc

import pytest
import zstandard

from inview.supervisor.client.recap import recap
from inview.supervisor.recap import collector
from inview.workers.engines.common import recap_lines
from inview.workers.mail.delivery import WAKE_LINE
from support.transcripts import CONVERSATION, FORMATS, store_state

IN_LINES = [engine for engine in FORMATS if engine != "opencode"]


@pytest.fixture(params=FORMATS)
def engine(request):
    return request.param


@pytest.fixture
def transcript(crew, engine, tmp_path):
    """It begins an hour ago."""
    transcript = FORMATS[engine](tmp_path / "home", time.time() - 3600, crew.folder / "kelly")
    store_state(crew, engine, transcript)
    yield transcript
    transcript.file.close()


def texts(entries, key="text"):
    return [entry[key] for entry in entries]


def test_a_turn_is_read_and_no_file_of_the_engines_is_touched(crew, transcript, tmp_path):
    file = f"{transcript.cwd}/a.txt"
    with transcript:
        transcript.prompt(WAKE_LINE)
        transcript.prompt("Fix it. \ud83d")
        transcript.write(file)
        transcript.write(file)
        transcript.write(f"{transcript.cwd}/failed.txt", failed=True)
        transcript.command("make", "Exit Code: 9\nis only its output")
        transcript.command("make test", "oops", code=3)
        transcript.command("git commit -am Fix", '[main 1a2b3c4] Fix "it"\n 1 file changed')
        transcript.answer("Fixed 🚀.")

    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "home").rglob("*")}

    before, found = files(), crew.recap("kelly")
    assert files() == before
    assert (texts(found["prompts"]), texts(found["answers"])) == (["Fix it. \ufffd"], ["Fixed 🚀."])
    assert [(one["path"], one["changes"]) for one in found["files"]] == [(file, 2)]
    ends = [(one["outcome"], one["exit_code"]) for one in found["commands"]]
    assert ends == [("ok", None), ("failed", 3), ("ok", None)]
    assert [(one["hash"], one["subject"]) for one in found["commits"]] == [("1a2b3c4", 'Fix "it"')]
    assert (sum(found["other_tools"].values()), found["gaps"]) == (1, [])


def test_only_what_is_in_the_span_and_was_the_agents_is_shown(crew, engine, transcript):
    times = {}
    with transcript:
        for name in ("the owner's", "too old", "first", "the owner's too", "second", "after down"):
            times[name] = transcript.at + 0.5
            transcript.prompt(name)
            transcript.answer(name)
    windows = (times["too old"], times["the owner's too"]), (times["second"], times["after down"])
    store_state(crew, engine, transcript, windows)
    found = recap(crew.client, "kelly", times["first"])
    assert [one.text for one in found.prompts] == [one.text for one in found.answers] == ["first", "second"]


def test_a_transcript_that_is_gone_is_no_quiet_day(crew, transcript):
    transcript.file.close()
    transcript.path.unlink()
    assert [f"{CONVERSATION} is gone" in gap for gap in crew.recap("kelly")["gaps"]] == [True]


def test_a_transcript_that_is_nonsense_is_said_to_be_unread(crew, transcript):
    transcript.file.close()
    transcript.path.write_bytes(b"\0\xff nonsense\n" * 500)
    assert [CONVERSATION in gap for gap in crew.recap("kelly")["gaps"]] == [True]


@pytest.mark.parametrize("engine", IN_LINES)
def test_damage_loses_only_its_own_record_and_a_torn_end_is_no_damage(crew, transcript, monkeypatch):
    monkeypatch.setattr(recap_lines, "LONGEST_LINE", 1 << 19)
    with transcript:
        transcript.command("before")
        transcript.file.write(b'{"type":"user","mess\0\0\0\n\n')
        transcript.file.write(b'{"type":"user","text":"%b"}\n' % (b"x" * (1 << 20)))
        transcript.add({"type": "a new kind", "timestamp": [], "message": 1, "content": 1, "data": 1})
        transcript.command("after", "x" * 100_000)
        transcript.file.write(b'{"type":"assist')
    found = crew.recap("kelly")
    assert texts(found["commands"], "command") == ["before", "after"]
    assert ["has 2 records that inview cannot read" in gap for gap in found["gaps"]] == [True]


@pytest.mark.parametrize("engine", IN_LINES)
def test_history_that_is_written_again_neither_counts_twice_nor_hides_later_work(crew, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(recap_lines, "_STRIDE", 1 << 15)
    with FORMATS[engine](tmp_path / "home", time.time() - 3 * 86400, crew.folder) as transcript:
        for _ in range(200):
            transcript.command("old")
        transcript.file.flush()
        old, transcript.at = transcript.path.read_bytes(), time.time() - 3600
        for number in range(60):
            transcript.command(f"new {number}")
        transcript.file.flush()
        transcript.file.write(old * 3 + transcript.path.read_bytes())
    store_state(crew, engine, transcript)
    assert texts(crew.recap("kelly")["commands"], "command") == [f"new {number}" for number in range(60)]


@pytest.mark.parametrize("engine", ["claude"])
def test_memory_does_not_grow_with_the_transcript_when_the_lists_are_cut(crew, transcript, monkeypatch):
    monkeypatch.setattr(collector, "_REMEMBERED", 100)
    peaks, transcript.at = [], transcript.at - 10_000
    for commands in (500, 3000):
        for _ in range(commands):
            transcript.command("make " * 200)
        transcript.file.flush()
        recap(crew.client, "kelly", 0, most=5)
        tracemalloc.start()
        found = recap(crew.client, "kelly", 0, most=5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (found.totals.commands, len(found.commands)) == (3500, 5)
    assert peaks[1] < peaks[0] + 500_000


@pytest.mark.parametrize("engine", ["claude"])
def test_claudes_own_words_and_a_headless_run_are_no_prompts(crew, transcript):
    def add(**fields):
        transcript.add({"uuid": transcript.id(), "timestamp": transcript.tick(), "entrypoint": "cli", **fields})

    with transcript:
        for text in ("<command-name>/clear</command-name>", "<bash-input>ls</bash-input>", "<task-notification>"):
            transcript.prompt(text)
        transcript.prompt(
            "<command-message>x</command-message>\n<command-name>/review</command-name>\n"
            "<command-args>a < b</command-args>"
        )
        add(type="user", message={"content": "A summary."}, isCompactSummary=True)
        add(type="user", message={"content": "The owner's `claude -p`."}, entrypoint="sdk-cli")
        add(type="attachment", attachment={"type": "queued_command", "prompt": "Also this.", "commandMode": "prompt"})
        add(type="assistant", message={"content": "No response requested.", "model": "<synthetic>"})
        transcript.answer("Reviewed.")
    found = crew.recap("kelly")
    assert (texts(found["prompts"]), texts(found["answers"])) == (["/review a < b", "Also this."], ["Reviewed."])


@pytest.mark.parametrize("engine", ["claude"])
def test_calls_with_one_id_are_all_shown(crew, transcript):
    """Some providers number the calls of each response, or of each conversation, from zero."""
    with transcript:
        for command in ("first", "second"):
            transcript._respond({"type": "tool_use", "id": "call_0", "name": "Bash", "input": {"command": command}}, "")
            transcript._add("user", {"content": [{"type": "tool_result", "tool_use_id": "call_0", "content": ""}]})
    assert texts(crew.recap("kelly")["commands"], "command") == ["first", "second"]


@pytest.mark.parametrize("engine", ["codex"])
def test_a_rollout_is_found_after_codex_has_compressed_and_archived_it(crew, transcript, tmp_path):
    with transcript:
        transcript.answer("Archived.")
    (archive := tmp_path / "home/archived_sessions").mkdir()
    (archive / f"{transcript.path.name}.zst").write_bytes(zstandard.compress(transcript.path.read_bytes()))
    transcript.path.unlink()
    assert texts(crew.recap("kelly")["answers"]) == ["Archived."]


@pytest.mark.parametrize("engine", ["claude"])
def test_what_an_agent_wrote_stays_text(crew, transcript):
    nasty = "\x1b]0;title\x07\u202e\x9b\nUNSEEN: forged\n" + "x" * 1_000_000
    with transcript:
        transcript.prompt(nasty)
        transcript.write(nasty[:40])
        transcript.command(nasty)
        transcript.answer(nasty)
    text, printed = crew.cli("recap", "KELLY"), crew.cli("recap", "kelly", "--json")
    assert all(line.isprintable() and len(line) <= 120 and not line.startswith("UNSEEN") for line in text.split("\n"))
    assert len(text.split("\n")) < 30
    assert "`--json` has all of it" in text
    assert printed.isascii()
    assert texts(json.loads(printed)["answers"]) == [nasty]


@pytest.mark.parametrize("engine", ["codex"])
def test_a_command_that_never_ended_is_shown_though_it_is_run_again(crew, transcript):
    def start(output):
        call = transcript.id()
        transcript._response("function_call", name="exec_command", arguments='{"cmd": "make"}', call_id=call)
        began = int(transcript.at * 1000)
        transcript._response("function_call_output", call_id=call, output=output)
        return began

    with transcript:
        start("aborted by user")
        start("Process running with session ID 1")
        began = start("Process running with session ID 2")
        transcript.command("make")
        item = {"type": "CommandExecution", "id": "late", "command": "make", "source": "unified_exec_startup"}
        transcript._add("event_msg", type="item_completed", item=item | {"status": "failed"}, started_at_ms=began)
    assert texts(crew.recap("kelly")["commands"], "outcome") == ["unfinished", "background", "failed", "ok"]


@pytest.mark.parametrize("engine", ["claude"])
def test_a_little_work_before_repeated_history_is_not_skipped(crew, transcript, monkeypatch):
    monkeypatch.setattr(recap_lines, "_STRIDE", 1 << 15)
    monkeypatch.setattr(recap_lines, "_SAMPLE", 1 << 11)
    transcript.at -= 9 * 86400
    with transcript:
        while transcript.size < 4.5 * recap_lines._STRIDE:
            transcript.at += 3600
            transcript.command("old")
        transcript.file.flush()
        old, transcript.at = transcript.path.read_bytes(), time.time() - 60
        transcript.command("new")
        transcript.file.write(old)
    assert texts(crew.recap("kelly")["commands"], "command") == ["new"]
