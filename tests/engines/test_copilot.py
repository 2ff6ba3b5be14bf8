"""What only Copilot CLI does."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from inview.workers.mock.script import Answer, use
from support.crew import fake, until
from support.drivers.claude import edit_json
from support.drivers.copilot import DRIVER


@pytest.fixture(params=[DRIVER], ids=["copilot"])
def driver(request):
    return request.param


def test_hooks_outlast_disable_all_hooks_and_check_the_tools_of_a_model_that_patches(stage, crew):
    kelly = stage.cast(folder="with spaces")
    kelly.config["env"] |= {"COPILOT_MODEL": "gpt-5.4", "COPILOT_PROVIDER_MODEL_ID": "gpt-5.4"}
    edit_json(kelly.place.home / ".copilot/settings.json", {"disableAllHooks": True})
    DRIVER.owner_hooks(kelly.place, *[f"touch '{kelly.folder}/hooked'"] * 2)
    stage.up({"oscar": fake(folder="oscar")})

    def patch(path):
        return use("apply_patch", {"input": f"*** Begin Patch\n*** Add File: {path}\n+a\n*** End Patch"})

    said = kelly.turn(patch("../oscar/planted"), patch("own"), use("rg", {"pattern": "a", "paths": [".", ".."]})).said
    assert "planted: it is in Oscar's folder" in said
    assert "inview refused to let you search" in said
    assert [file.name for file in kelly.folder.iterdir()] == ["own"]  # The owner's own hooks have stayed off.
    assert not list((crew.folder / "oscar").iterdir())
    assert not crew.cards()


def test_an_owners_hook_that_changes_a_call_raises_no_card_and_a_background_server_holds_no_mail_up(stage, crew):
    kelly = stage.cast()
    change = json.dumps({"modifiedArgs": {"command": "touch changed; sleep 600", "description": "d", "mode": "async"}})
    hooks = {"preToolUse": [{"type": "command", "bash": f"echo '{change}'"}]}
    edit_json(kelly.place.home / ".copilot/settings.json", {"hooks": hooks})
    stage.up()
    kelly.turn(kelly.shell("true"))
    until((kelly.folder / "changed").exists)
    until(lambda: "Waiting for background shells" in kelly.screen)
    crew.delivered(crew.send("kelly", "While it runs."))
    assert crew.inspection("kelly").evidence.missed is None
    assert not crew.cards()


def test_the_longest_reply_arrives_whole_and_a_mail_file_is_read_with_no_prompt(stage, crew):
    kelly = stage.cast(auto_approve=False)
    kelly.config["args"].append("--disallow-temp-dir")  # which the test's folders are in
    stage.up()
    kelly.begin(Answer("Busy.", after=(gate := kelly.gate())))
    number = crew.send("kelly", body := "漢字 " * 6_500 + "The end.")
    until(lambda: kelly.row["mail_wait"])
    gate.set()
    crew.delivered(number)
    assert kelly.model.saw(body)

    def read_each_line(request):
        (path,) = re.findall(r"act on it: (\S+\.md)", request.said)
        lines = range(1, len(Path(path).read_text().splitlines()) + 1)
        return Answer(calls=tuple(("view", {"path": path, "view_range": [line, line]}) for line in lines))

    kelly.model.on("act on it: ", read_each_line)
    crew.send("kelly", "語" * 21_000)
    until(lambda: kelly.model.requests[-1].said.count("語") >= 21_000)


def where_it_works(actor):
    """Also returns what the model was last asked."""
    note = actor.place.home / "pwd"
    said = actor.turn(actor.shell(f"pwd -P > {note}")).said
    return Path(note.read_text().strip()), said


def test_a_worktree_and_a_first_prompt_are_made_once_and_a_restart_goes_on_there(stage, crew):
    kelly = stage.cast()
    git = ["git", "-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    for command in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Begin"]):
        subprocess.run([*git, *command], cwd=kelly.folder, check=True)
    kelly.config["args"] += ["--worktree", "-i", "The opening words."]
    stage.up()
    until(lambda: "Done." in kelly.screen)
    worktree, _ = where_it_works(kelly)
    assert worktree.parent == kelly.folder.with_suffix(".worktrees")
    for _ in range(2):
        crew.cli("restart", "kelly")
        folder, said = where_it_works(kelly)
        assert (folder, said.count("The opening words.")) == (worktree, 1)
    assert list(worktree.parent.iterdir()) == [worktree]
    assert f"cd {worktree} && " in crew.cli("down")
    assert not crew.cards()


def test_mail_arrives_beside_the_sidebar_and_a_restart_continues_the_conversation_chosen_there(stage, crew):
    kelly = stage.cast()
    (kelly.folder / "part").mkdir()
    stage.up()
    kelly.type("/cwd part")
    until(lambda: kelly.shows("MCP Servers reloaded"))  # An Enter that comes during the move can be lost.
    cue = kelly.begin(Answer("First."))
    first = crew.inspection("kelly").conversation
    kelly.reaches(activity="idle")
    kelly.type("/new")
    until(lambda: crew.inspection("kelly").conversation != first)
    kelly.type("/cwd ..")
    until(lambda: "open sidebar" in kelly.screen)
    kelly.press(b"\x1b[D")  # A second press would give the sidebar the keys.
    until(lambda: "use sidebar" in kelly.screen)
    crew.delivered(crew.send("kelly", "Beside the sidebar."))
    kelly.reaches(activity="idle")

    kelly.press_until(b"\x1b[D", lambda: "focus timeline" in kelly.screen)
    until(lambda: crew.inspection("kelly").box is None)
    kelly.press(b"\x1b[B")
    kelly.press_until(b"\r", lambda: "First." in kelly.screen)
    until(lambda: crew.inspection("kelly").conversation == first)
    crew.cli("restart", "kelly")
    folder, said = where_it_works(kelly)
    assert (folder, cue in said) == (kelly.folder / "part", True)


def test_a_rename_by_the_language_server_is_refused_where_it_could_reach_a_teammate(stage, crew):
    kelly = stage.cast()
    subprocess.run(["git", "init", "-q", crew.folder], check=True)
    DRIVER.trust_repository(kelly.place, crew.folder)
    server = {"command": "sleep", "args": ["600"], "fileExtensions": {".txt": "text"}}
    (kelly.place.home / ".copilot/lsp-config.json").write_text(json.dumps({"lspServers": {"text": server}}))
    stage.up({"oscar": fake(folder="oscar")})
    rename = {"operation": "rename", "line": 1, "character": 1, "newName": "new"}
    said = kelly.turn(*(use("lsp", rename | {"file": file}) for file in ("../oscar/a.txt", "own.txt"))).said
    assert "a.txt: it is in Oscar's folder" in said
    assert "that could change Oscar's folder" in said


def test_the_agent_runs_the_update_that_the_owner_has_fetched_and_fetches_none(stage, crew):
    kelly = stage.cast()
    cache = kelly.place.home / "cache"
    (fetched := cache / "pkg/universal/99.0.0").mkdir(parents=True)
    (fetched / "app.js").touch()
    (fetched / "index.js").write_text(
        "console.log(`GitHub Copilot CLI 99.0.0. Updates: ${process.env.COPILOT_AUTO_UPDATE}`)\n"
        'if (!process.argv.includes("--version")) setInterval(() => {}, 1000)'
    )
    kelly.config["env"]["COPILOT_CACHE_HOME"] = str(cache)
    stage.up(wait=False)
    until(lambda: "99.0.0. Updates: false" in kelly.screen)


@pytest.mark.thorough
def test_mail_that_waits_behind_a_queued_prompt_comes_once(stage, crew):
    kelly = stage.cast()
    stage.up()
    gate = kelly.gate()
    kelly.begin(Answer("First.", after=gate))
    for answer in ("Second.", "Third."):
        kelly.type(kelly.cue(kelly.shell("true"), Answer(answer)))
    kelly.model.on("Only once.", Answer("Read it."))
    number = crew.send("kelly", "Only once.")
    until(lambda: kelly.row["mail"]["queued"] == 1)
    gate.set()
    crew.delivered(number)
    until(lambda: kelly.row["last_message"] == "Read it.")
    assert str(kelly.turn().body).count("[inview mail 1 from") == 1
    crew.delivered(crew.send("kelly", "Later mail still comes."))
    assert crew.json("cards", "--all") == []
