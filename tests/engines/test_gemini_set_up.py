"""Gemini CLI under what an owner configures: folders, worktrees, key bindings, updates, and where its files are."""

import hashlib
import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inview.workers.mock.script import Answer, use
from support.crew import fake, until
from support.drivers.gemini import DRIVER, change_settings, natively

thorough = pytest.mark.thorough


@pytest.fixture
def driver():
    return DRIVER


def approving(stage):
    """Tools are approved, and no folder is included by hand."""
    kelly = stage.cast(auto_approve=False)
    kelly.config["args"] += ["--approval-mode", "yolo"]
    return kelly


def test_the_configs_folders_need_no_flag_and_no_dialog(stage, crew):
    kelly = approving(stage)
    docs, out = crew.folder / "docs, old", crew.folder / "out"
    docs.mkdir()
    (docs / "guide.md").write_text("The guide.")
    trust = kelly.place.home / ".gemini" / "trustedFolders.json"
    trust.write_text(rules := json.dumps({str(kelly.folder): "TRUST_FOLDER"}))
    kelly.config["folders"] = {"read": [str(docs)], "write": [str(out)]}
    stage.up()
    said = kelly.turn(use(*DRIVER.read(docs / "guide.md")), kelly.write(docs / "new.md"), kelly.write(out / "a")).said
    assert "The guide." in said
    assert "only to read" in said
    assert ((docs / "new.md").exists(), (out / "a").exists()) == (False, True)
    assert trust.read_text() == rules


@thorough
def test_a_search_knows_a_folder_that_was_added_at_the_terminal(stage, crew):
    kelly = approving(stage)
    (books := crew.folder / "oscar").mkdir()
    (books / "ledger.txt").write_text("needle in the books")
    stage.up({"oscar": fake(folder="oscar")}, lead="oscar")
    kelly.turn()
    kelly.press(f"\x1b[200~/directory add {books},\x1b[201~".encode())  # Typed keys would open a list of suggestions.
    kelly.press_until(b"\r", lambda: "Successfully added directories" in kelly.screen)

    def search():
        return kelly.turn(use("grep_search", {"pattern": "needle"})).said

    refusals = search().count("inview refused to let you search")
    crew.cli("restart", "kelly")
    assert search().count("inview refused to let you search") > refusals > 0
    assert not kelly.model.saw("in the books")


@thorough
def test_a_worktree_and_a_first_prompt_act_once(stage, crew):
    kelly = approving(stage)
    for words in (["init"], ["commit", "--allow-empty", "-m", "First"]):
        git = ["git", "-c", "user.name=Owner", "-c", "user.email=owner@example.org", *words]
        subprocess.run(git, cwd=kelly.folder, check=True, capture_output=True)
    change_settings(kelly.place.home, experimental={"worktrees": True})
    kelly.config["args"] += ["--worktree", "-i", "The first prompt."]
    stage.up()
    until(lambda: kelly.model.saw("The first prompt."))
    cue = kelly.begin(kelly.write("before.txt"))
    (before,) = until(lambda: list(kelly.folder.glob(".gemini/worktrees/*/before.txt")))
    kelly.reaches(activity="idle")
    crew.cli("restart", "kelly")
    said = kelly.turn(kelly.write("after.txt")).said
    assert (said.count("The first prompt."), cue in said) == (1, True)
    assert list(kelly.folder.glob(".gemini/worktrees/*")) == [before.parent]
    assert before.with_name("after.txt").exists()
    assert not crew.cards()


@thorough
def test_mail_arrives_when_enter_makes_a_new_line(stage, crew):
    kelly = stage.cast()
    bindings = [{"command": "input.newline", "key": "enter"}, {"command": "input.submit", "key": "ctrl+k"}]
    (kelly.place.home / ".gemini" / "keybindings.json").write_text(json.dumps(bindings))
    stage.up()
    crew.delivered(crew.send("kelly", "Good morning."))
    assert kelly.model.saw("Good morning.")


@thorough
def test_compression_counts_as_spend(stage, crew):
    kelly = stage.cast()
    stage.up()
    for _ in range(2):
        kelly.turn(kelly.shell("seq 500"))
    kelly.type("/compress")
    until(lambda: sum(":generateContent" in request.path for request in kelly.model.requests) == 2)
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
    assert not crew.cards()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_error(404)

    def log_message(self, *_):
        pass


@thorough
def test_the_agent_asks_for_no_update(stage, crew):
    kelly = stage.cast()
    registry = stage.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Registry))
    registry.asked = []
    threading.Thread(target=registry.serve_forever, daemon=True).start()
    stage.callback(registry.shutdown)
    kelly.config["env"]["npm_config_registry"] = f"http://127.0.0.1:{registry.server_port}"
    stage.up()
    kelly.turn()
    assert not registry.asked
    # This shows that the stand-in would have been asked. The updater itself stays off.
    change_settings(kelly.folder, general={"enableAutoUpdateNotification": True})
    crew.cli("restart", "kelly")
    until(lambda: registry.asked)


@thorough
def test_a_conversation_of_the_first_release_moves_out_and_follows_a_rename(stage, crew):
    kelly = approving(stage)
    kelly.config["resume"] = conversation = json.loads(natively(kelly, "gemini -o json -p 'Said first.'"))["session_id"]
    name, private = hashlib.sha256(bytes(kelly.folder)).hexdigest()[:12], crew.state / "agents/kelly/engine"
    (private / "gemini-chats").mkdir(mode=0o700, parents=True)
    (chats,) = kelly.place.home.glob(".gemini/tmp/*/chats")
    chats.rename(private / "gemini-chats" / name)
    stage.up()
    assert "Said first." in kelly.turn().said
    crew.cli("down")

    kelly.folder = kelly.folder.rename(crew.folder / "renamed")
    kelly.config["folder"] = "renamed"
    stage.up()
    cue = kelly.begin(kelly.write("here.txt"))
    until((kelly.folder / "here.txt").exists)
    kelly.reaches(activity="idle")
    crew.cli("down")

    shutil.rmtree(crew.state)
    natively(kelly, f"gemini --resume {conversation} -p 'Said last.'")
    assert all(text in kelly.model.requests[-1].said for text in ("Said first.", cue, "Said last."))


@thorough
def test_deleting_the_state_folder_under_the_agent_loses_nothing(stage, crew):
    kelly = approving(stage)
    stage.up()
    (temp,) = (path.parent for path in crew.state.glob("agents/kelly/engine/gemini/.gemini/tmp/*/.project_root"))
    notes = (
        kelly.write(temp / "memory/MEMORY.md", "Of the project."),
        kelly.write(temp.parents[1] / "GEMINI.md", "Of all."),
    )
    cue = kelly.begin(*notes, Answer("Noted."))
    owners = kelly.place.home / ".gemini"
    until(lambda: (owners / "GEMINI.md").exists() and "Noted." in kelly.screen)
    kelly.reaches(activity="idle")
    conversation = crew.inspection("kelly").conversation
    shutil.rmtree(crew.state.rename(crew.folder / "deleted"))  # The running team would refill it meanwhile.
    crew.cli("down")

    natively(kelly, f"gemini --resume {conversation} -p 'Said last.'")
    asked = json.dumps(kelly.model.requests[-1].body)
    assert all(text in asked for text in (cue, "Noted."))
    assert (owners / "GEMINI.md").read_text() == "Of all."
    assert [file.read_text() for file in owners.glob("tmp/*/memory/MEMORY.md")] == ["Of the project."]


@thorough
def test_a_distrusted_folder_has_cards_that_blame_no_update(stage, crew):
    kelly = stage.cast(auto_approve=False)
    (docs := crew.folder / "docs").mkdir()
    kelly.config["folders"] = {"read": [str(docs)]}
    (kelly.place.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(crew.folder): "DO_NOT_TRUST"}))
    stage.up()
    crew.card("engine_files", f"not to trust {docs}")
    crew.card("no_team_tools", f"not to trust {kelly.folder}")
    kelly.turn()
    assert "mcp_inview" not in json.dumps(kelly.model.requests[-1].body["tools"])
    assert len(crew.cards()) == 2
