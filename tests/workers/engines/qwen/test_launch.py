"""Qwen Code: its launch, its conversation, and the paths of its tools."""

import io
import os
import re
import subprocess
import time

import pytest

from inview.workers.engines import qwen
from inview.workers.engines.facts import (
    Access,
    Call,
)
from inview.workers.engines.fault_guard import EngineError
from support.qwen import OLD, hear, injected, stored, write


def test_the_machines_defaults_are_kept_and_another_agents_hooks_are_not(make, tmp_path):
    text = '{"model": {"name": "chosen"}, // why\n "hooks": {"Stop": [{"hooks": [{"command": "audit"}]}]}}'
    write(tmp_path / "system/system-defaults.json", text)
    others = write(tmp_path / "other.json", injected(make(hook=("other",), tools=("other",))))
    settings = injected(make(env={"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(others)}, tools=("tools",)))
    assert settings["model"] == {"name": "chosen"}
    assert [group["hooks"][0]["command"].split()[0] for group in settings["hooks"]["Stop"]] == ["audit", "shim"]
    assert settings["mcpServers"]["inview"]["args"] == ["-c", "exec tools"]
    write(tmp_path / "system/system-defaults.json", "{")
    with pytest.raises(EngineError, match=r"system-defaults\.json"):
        make(faulty=True).launch(None)


def test_a_path_in_the_hook_survives_the_engines_expansion_of_variables(make):
    path = "/it's $HOME/${PATH}"
    command = injected(make(hook=("printf", "%s", path)))["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert not re.search(r"\$[\w{]", command)
    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == path


def test_only_a_conversation_with_a_turn_is_resumed(make, tmp_path):
    write(tmp_path / ".qwen/settings.json", {"advanced": {"runtimeOutputDir": "~/runs"}})
    launch = make("--continue", "--yolo", conversation=OLD).launch(None)
    assert (launch.argv, launch.resumed, launch.conversation) == (["qwen", "--yolo"], False, None)
    project = re.sub(r"[^a-zA-Z0-9]", "-", str(tmp_path.resolve() / "project"))
    write(tmp_path / f"runs/projects/{project}/chats/{OLD}.jsonl", {"type": "user"})
    launch = make("--session-id", OLD, "--yolo", conversation=OLD).launch(None)
    assert (launch.argv, launch.resumed, launch.conversation) == (["qwen", f"--resume={OLD}", "--yolo"], True, OLD)
    assert make("--continue").launch(None).resumed


def test_an_entry_that_an_earlier_process_left_names_no_conversation(make, tmp_path):
    engine, entry = make(), tmp_path / f".qwen/sessions/{os.getpid()}.json"
    write(entry, {"sessionId": OLD, "startedAt": 1000})
    assert engine.find_transcripts(os.getpid()) is None
    write(entry, {"sessionId": OLD, "startedAt": (time.time() + 1) * 1000})
    assert engine.find_transcripts(os.getpid()).main.name == f"{OLD}.jsonl"


def test_the_folder_that_a_wrapper_starts_it_in_is_no_move_and_has_its_conversation(make, tmp_path):
    (inner := tmp_path / "project/api").mkdir()
    chat, engine = stored(tmp_path, inner), make(command=("./in-api",))
    entry = {"sessionId": OLD, "cwd": str(inner), "startedAt": (time.time() + 1) * 1000}
    write(tmp_path / f".qwen/sessions/{os.getpid()}.json", entry)
    assert engine.find_transcripts(os.getpid()).folder == str(inner.parent)
    launch = make(command=("./in-api",), conversation=OLD).launch(None)
    assert (launch.resumed, launch.cwd, chat.exists()) == (True, None, True)
    assert not make(conversation=OLD).launch(None).resumed  # Without the wrapper, the engine would refuse it.


def test_the_transcript_is_followed_to_the_folder_that_the_engine_registers(make, tmp_path):
    engine = make()
    for folder in (tmp_path / "project", tmp_path / "other"):
        chat = stored(tmp_path, folder)
        entry = {"sessionId": OLD, "cwd": str(folder), "startedAt": (time.time() + 1) * 1000}
        write(tmp_path / f".qwen/sessions/{os.getpid()}.json", entry)
        transcripts = engine.find_transcripts(os.getpid())
        assert (transcripts.main, transcripts.folder) == (chat, str(folder))
        hear(engine, {"hook_event_name": "Stop", "session_id": OLD, "transcript_path": str(chat)})


def test_causes_name_the_switch_that_is_in_force(make, tmp_path):
    def findings(*args, **options):
        return " ".join(cause.finding for cause in make(*args, **options).causes())

    assert not findings(env={"QWEN_CODE_SIMPLE": "0"})
    assert "--safe-mode" in findings("--safe-mode")
    assert "QWEN_CODE_SIMPLE" in findings(env={"QWEN_CODE_SIMPLE": "Yes"})
    assert str(write(tmp_path / ".qwen/settings.json", {"disableAllHooks": True})) in findings()
    write(tmp_path / "project/.qwen/settings.json", {"disableAllHooks": False})
    assert not findings()


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("display_image", {"file_path": "/a"}, Access(reads=("/a",))),
        ("edit", {"file_path": "/a"}, Access(writes=("/a",))),
        ("notebook_edit", {"notebook_path": "/a"}, Access(writes=("/a",))),
        ("list_directory", {"path": "/a"}, Access(reads=("/a",))),
        ("lsp", {"filePath": "/a"}, Access(reads=("/a",))),
        ("omni_clip_image", {"inputPath": "/a", "outputDir": "/b"}, Access(reads=("/a",), writes=("/b",))),
        ("glob", {"pattern": "../*.py", "path": "/a"}, Access(searches=("/a/../*.py",))),
        ("grep_search", {"pattern": "/x"}, Access(searches=(".", "/b", "/c"))),
        ("run_shell_command", {"command": "ls"}, Access()),
    ],
)
def test_access(make, name, arguments, expected):
    engine = make("--add-dir", "/b,/c")
    engine.launch(None)
    assert engine.access(Call("key", name, arguments)) == expected


def test_building_it_and_naming_its_hook_files_opens_nothing(make, monkeypatch):
    setup = make().setup
    with monkeypatch.context() as patch:
        patch.setattr(io, "open", None)
        assert qwen.ENGINE.launcher_type.hook_paths(setup)
        for name in ("stat", "lstat", "scandir"):
            patch.setattr(os, name, None)
        qwen.ENGINE(setup)


@pytest.mark.parametrize("arguments", [None, {}, {"file_path": ["a"]}])
def test_a_write_that_names_no_file_cannot_be_judged(make, arguments):
    with pytest.raises(EngineError):
        make().access(Call("", "write_file", arguments))


def test_a_submodule_has_its_own_memory(make, tmp_path):
    write(tmp_path / ".git/HEAD", "ref: refs/heads/main")
    write(tmp_path / "project/.git", "gitdir: ../.git/modules/project")
    assert make().scratch_paths()[-1].parent.name.endswith("-project")
