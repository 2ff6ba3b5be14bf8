"""What only Copilot CLI does."""

import json
import re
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
    stage.up({"oscar": fake(folder="oscar")})

    def patch(path):
        return use("apply_patch", {"input": f"*** Begin Patch\n*** Add File: {path}\n+a\n*** End Patch"})

    said = kelly.turn(patch("../oscar/planted"), patch("own"), use("rg", {"pattern": "a", "paths": [".", ".."]})).said
    assert "planted: it is in Oscar's folder" in said
    assert "inview refused to let you search" in said
    assert (kelly.folder / "own").exists()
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
