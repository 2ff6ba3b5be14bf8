"""Finding, resuming and keeping Gemini CLI's conversations."""

import errno
import hashlib
import os
import shlex
import shutil
from pathlib import Path

import pytest

from inview.workers.engines.gemini.projects import claim_folder
from support.crew import fake
from support.gemini_files import (
    FIRST,
    PROMPT,
    SECOND,
    THIRD,
    append,
    home_of,
    session,
    stamp,
    temp_of,
    write,
)


def test_a_resumes_stub_is_removed_before_gemini_can_delete_the_conversation_with_it(make):
    (temp,) = (home_of(make().launch(None)) / "tmp").iterdir()
    kept = [
        session(temp, FIRST, -60, PROMPT),
        session(temp, FIRST, -20, PROMPT, name="more"),
        session(temp, SECOND, -9),
    ]
    stub = session(temp, FIRST, -30, name="stub")
    make().launch(None)
    assert not stub.exists()
    assert all(file.exists() for file in kept)


def test_the_owners_conversation_is_adopted(make, owners):
    file = session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    session(owners / "tmp" / "project", FIRST, -30, name="0-stub")
    engine = make("--resume", "latest", "-y", conversation=FIRST)
    launch = engine.launch(None)
    assert (launch.argv, launch.resumed) == (["gemini", "-y", "--resume", FIRST], True)
    assert engine.find_transcripts(0).main.resolve() == file
    assert shlex.split(engine.resume_command(FIRST)) == ["gemini", "--resume", FIRST]


@pytest.mark.parametrize(
    "records",
    [
        [],
        [PROMPT | {"content": [{"text": "<hook_context>You are Kelly.</hook_context>"}]}],
        [PROMPT, {"$patch": {"removeIds": ["p"]}}, {"id": "e", "type": "error", "content": "[API Error: bad]"}],
        [PROMPT, {"id": "r", "type": "gemini", "content": "Hi"}, {"$rewindTo": "p"}],
    ],
)
def test_a_conversation_with_no_turn_starts_anew(make, owners, records):
    session(owners / "tmp" / "project", FIRST, -60, *records)
    launch = make(conversation=FIRST).launch(None)
    assert (launch.argv, launch.resumed) == (["gemini"], False)


def test_a_history_of_an_unknown_shape_is_left_to_gemini(make, owners):
    session(owners / "tmp" / "project", FIRST, -60, {"type": "user", "key": "p"})
    assert make(conversation=FIRST).launch(None).resumed


def test_half_written_files_are_read_once_they_are_whole(make):
    engine = make()
    (project,) = (home_of(engine.launch(None)) / "tmp").iterdir()
    typed = [{"sessionId": FIRST, "timestamp": stamp(2), "message": "Hello"}]
    files = {file: file.read_bytes() for file in (session(project, FIRST, 1), write(project / "logs.json", typed))}
    for cut in (b"", b'{"sessionId": "\xc3'):
        for file in files:
            file.write_bytes(cut)
        assert engine.find_transcripts(0) is None
    for file, content in files.items():
        file.write_bytes(content)
    assert engine.find_transcripts(0).conversation == FIRST
    assert not engine.faults


def test_the_transcript_follows_clear_but_not_a_nested_engine(make):
    engine = make()
    (project,) = (home_of(engine.launch(None)) / "tmp").iterdir()
    assert engine.find_transcripts(0) is None
    session(project, FIRST, 1)
    typed = [{"sessionId": FIRST, "timestamp": stamp(2), "message": "Run gemini -p."}]
    os.utime(write(project / "logs.json", typed), (2, 2))
    session(project, SECOND, 3)
    assert engine.find_transcripts(0).conversation == FIRST
    write(project / "logs.json", [*typed, {"sessionId": FIRST, "timestamp": stamp(4), "message": "/clear"}])
    session(project, THIRD, 5)
    subagent = write(project / "chats" / THIRD / "helper.jsonl")
    assert engine.find_transcripts(0).conversation == THIRD
    assert subagent in engine.find_transcripts(0).subagents


@pytest.fixture(params=["one file system", "two"])
def file_systems(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    if request.param == "two":
        monkeypatch.setattr(os, "link", refuse)


def owners_chats(owners, project):
    """The files that Gemini lists in this folder, with no inview."""
    (mark,) = [mark for mark in owners.glob("tmp/*/.project_root") if mark.read_text() == str(project)]
    return [file for file in sorted(mark.parent.glob("chats/**/*.jsonl")) if not file.is_symlink()]


def test_a_conversation_goes_to_the_owners_folder_with_its_first_turn(make, tend, owners, tmp_path, file_systems):
    (engine := make()).launch(None)
    own = session(temp_of(engine), FIRST, 1)
    tend(engine)
    assert not list(owners.glob("tmp/*/chats/*"))  # The owner's next Gemini would delete it for having no turn.
    append(own, PROMPT)
    write(own.parent / FIRST / "helper.jsonl", {"sessionId": SECOND}, PROMPT)
    tend(engine)
    append(own, {"id": "r", "type": "gemini", "content": "Later."})
    whole = own.read_text()
    shutil.rmtree(tmp_path / "private")
    subagents, main = owners_chats(owners, tmp_path / "project")
    assert (main.read_text(), subagents.name) == (whole, "helper.jsonl")


@pytest.mark.parametrize("noticed_by", ["its worker", "the next start"])
def test_what_gemini_writes_after_the_state_folder_is_deleted_joins_the_rest(make, tend, owners, tmp_path, noticed_by):
    (engine := make()).launch(None)
    own = session(temp_of(engine), FIRST, 1, PROMPT)
    tend(engine)
    before = own.read_text()
    shutil.rmtree(tmp_path / "private")
    tend(engine)
    assert not (tmp_path / "private").exists()
    after = write(own, {"id": "r", "type": "gemini", "content": "Later."}).read_text()
    if noticed_by == "its worker":
        tend(engine)
    else:
        make().launch(None)
    assert [file.read_text() for file in owners_chats(owners, tmp_path / "project")] == [before + after]


def as_released(tmp_path, project, *conversations):
    """The first release kept the only copy in the state folder."""
    name = hashlib.sha256(bytes(project)).hexdigest()[:12]
    chats, temp = tmp_path / "private/gemini-chats" / name, tmp_path / "private/gemini/.gemini/tmp" / name
    temp.mkdir(parents=True)
    (temp / ".project_root").write_text(str(project))
    (temp / "chats").symlink_to(tmp_path / "where the state was" / name)
    write(temp / "checkpoint-saved.json", "A saved chat.")
    return [write(chats / f"session-a-{each[:8]}.jsonl", {"sessionId": each}, PROMPT) for each in conversations]


@pytest.mark.parametrize("began_in", ["project", "its old name"])
def test_the_first_releases_conversations_move_to_the_owners_folder(make, owners, tmp_path, began_in, file_systems):
    texts = [file.read_text() for file in as_released(tmp_path, tmp_path / began_in, FIRST, SECOND)]
    for _ in range(2):
        engine = make(conversation=FIRST)
        assert engine.launch(None).resumed
    assert engine.find_transcripts(0).main.read_text() == texts[0]
    shutil.rmtree(tmp_path / "private")
    files = owners_chats(owners, tmp_path / "project")
    assert [file.read_text() for file in files] == texts
    assert (files[0].parents[1] / "checkpoint-saved.json").exists()


@pytest.mark.parametrize(("owners_lines", "is_set_aside"), [(1, False), (2, False), (3, False), (None, True)])
def test_a_conversation_that_the_owner_has_too_loses_no_line(make, owners, tmp_path, owners_lines, is_set_aside):
    (own,) = as_released(tmp_path, tmp_path / "project", FIRST)
    ours = own.read_text()
    lines = [{"sessionId": FIRST}, PROMPT, {"$set": {}}][:owners_lines] if owners_lines else [{"sessionId": FIRST}, {}]
    theirs = (target := write(owners / "tmp/project/chats" / own.name, *lines)).read_text()
    make(faulty=is_set_aside).launch(None)
    assert target.read_text() == (theirs if is_set_aside else max(ours, theirs, key=len))
    assert [file.read_text() for file in owners.glob("kept-by-inview/*/*")] == ([ours] if is_set_aside else [])


def test_conversations_follow_a_renamed_folder(make, tend, owners, tmp_path):
    (engine := make()).launch(None)
    for conversation in (FIRST, SECOND):
        session(temp_of(engine), conversation, 1, PROMPT)
    tend(engine)
    renamed = (tmp_path / "project").rename(tmp_path / "renamed")
    engine = make(conversation=FIRST, cwd=str(renamed))
    assert engine.launch(None).resumed
    assert engine.find_transcripts(0).main.parent == temp_of(engine) / "chats"
    assert len(owners_chats(owners, renamed)) == 2
    assert engine.resume_command(FIRST) == f"gemini --resume {FIRST}"


def test_a_conversation_from_another_folder_stays_there(make, owners, tmp_path):
    file = session(owners / "tmp" / "other", FIRST, -60, PROMPT)
    (file.parents[1] / ".project_root").write_text(str(tmp_path))
    assert (engine := make(conversation=FIRST)).launch(None).resumed
    assert shlex.split(engine.resume_command(FIRST)) == ["gemini", "--session-file", str(file)]


def test_a_folder_is_named_as_gemini_would_name_it(tmp_path):
    write(tmp_path / "projects.json", {"projects": {"/a/my-app": "my-app", "/known": "elsewhere"}})
    for base, name, project in [("tmp", "my-app-1", "/b/my-app"), ("history", "my-app-2", "/c/my-app")]:
        write(tmp_path / base / name / ".project_root").write_text(project)
    projects = ["/d/My App!", "/c/my-app", "/known", "/d/My App!", "/日本"]
    names = [claim_folder(tmp_path, Path(project)).name for project in projects]
    assert names == ["my-app-3", "my-app-2", "elsewhere", "my-app-3", "project"]


def test_an_owners_folder_that_cannot_be_written_costs_no_conversation(make, owners, tmp_path):
    as_released(tmp_path, tmp_path / "project", FIRST)
    write(owners / "tmp", "Not a folder.")
    assert (engine := make(conversation=FIRST, faulty=True)).launch(None).resumed
    assert "could not move" in engine.notices[0]


def test_down_and_paths_name_what_only_the_state_folder_has(make, crew, tmp_path):
    (chat,) = as_released(tmp_path, tmp_path / "project", FIRST)
    write(chat.with_name("session-unused.jsonl"), {"sessionId": SECOND})
    memory = write(tmp_path / "private/gemini/.gemini/GEMINI.md", "Remembered.")
    crew.up({"oscar": fake()})
    (removed := crew.state / "agents/kelly").mkdir()
    (removed / "engine").symlink_to(tmp_path / "private")

    def listed(command):
        return [Path(line.strip()).name for line in crew.cli(command).splitlines() if str(removed) in line]

    assert listed("down") == listed("paths") == [chat.name, memory.name, "checkpoint-saved.json"]
    make().launch(None)
    assert listed("paths") == []
