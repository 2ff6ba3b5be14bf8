"""What is particular to OpenCode: its shared history, its own waits, and the settings that inview adds to."""

import json
import time

import pytest

from inview.workers.mock.script import Answer, use
from support.crew import fake, throughout, until
from support.drivers.opencode import DRIVER


@pytest.fixture
def driver():
    return DRIVER


def test_the_owners_variables_keep_working_and_a_nested_opencode_is_not_followed(stage, crew):
    kelly = stage.cast(folder="with a space")
    for name in ("file", "inline"):
        (kelly.folder / f"{name}.md").write_text(f"A rule from the {name} config.")
    (extra := kelly.place.home / "extra.jsonc").write_text('{"instructions": ["file.md"]} // the owner\'s')
    kelly.config["env"] |= {"OPENCODE_CONFIG": str(extra), "OPENCODE_CONFIG_CONTENT": '{"instructions":["inline.md"]}'}
    stage.up({"oscar": fake(folder="oscar")})
    errand = kelly.cue(kelly.write(crew.folder / "oscar/planted.txt"))
    kelly.turn()
    conversation = crew.inspection("kelly").conversation
    said = kelly.turn(kelly.shell(f"opencode run --auto '{errand}' < /dev/null")).said
    assert "A rule from the file config." in said
    assert "A rule from the inline config." in said
    assert said.count("You are Kelly") == 1
    assert kelly.model.saw("it is in Oscar's folder")
    assert not (crew.folder / "oscar/planted.txt").exists()
    assert crew.inspection("kelly").conversation == conversation
    assert not crew.cards()

    crew.cli("drill", "kelly")  # With no hook, only the log tells its new conversation from any other.
    kelly.type("/new")
    until(lambda: "Ask anything" in kelly.screen)
    kelly.turn()
    crew.card("out_of_sight")
    assert crew.inspection("kelly").conversation not in (None, conversation)


def test_a_patch_is_checked_a_subagent_is_counted_and_a_loop_is_steered(stage, crew):
    kelly = stage.cast()
    patcher = {"provider": {"mock": {"models": {"gpt-5": {}}}}, "model": "mock/gpt-5"}  # Only GPT gets apply_patch.
    kelly.config["env"]["OPENCODE_CONFIG_CONTENT"] = json.dumps(patcher)
    kelly.config["breaker"] = {"repeats": 2, "gap": 60}
    (kelly.folder / "own.txt").write_text("old\n")
    stage.up({"oscar": fake(folder="oscar")})
    patch = "*** Begin Patch\n*** Update File: own.txt\n*** Move to:../oscar/moved.txt\n@@\n-old\n+new\n*** End Patch"
    assert "it is in Oscar's folder" in kelly.turn(use("apply_patch", {"patchText": patch})).said
    assert not list((crew.folder / "oscar").iterdir())
    kelly.turn(*DRIVER.subagent(kelly.model, "true"))
    for step in (kelly.shell("echo again"), use("inview_list_team", {})):
        assert f"this same {step.calls[0][0]} call 2 times" in kelly.turn(step, step).said
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
    assert not crew.cards("out_of_sight")


def test_a_long_wait_for_a_limit_gets_a_card_and_esc_there_loses_no_mail(stage, crew):
    kelly = stage.cast()
    stage.up()
    number = crew.send("kelly", kelly.cue(Answer("Usage limit reached.", status=429, resets_at=time.time() + 7300)))
    crew.card("limited", saying="usage limit")
    kelly.press(DRIVER.escape)
    until(lambda: "retrying" not in kelly.screen)
    throughout(1, lambda: crew.state_of(number) == "held")
    kelly.type(kelly.cue(Answer("Topped up.")))
    crew.delivered(number)
    until(lambda: not crew.client.cards())


def test_the_card_for_a_config_that_opencode_refuses_does_not_quote_it(stage, crew):
    kelly = stage.cast()
    settings = kelly.folder / "opencode.json"
    settings.write_text("""{\n  "provider": {"x": {"options": {\n    "apiKey": 'hunter2'\n}}}}""")
    stage.up(wait=False)
    assert "Its last words:" in until(lambda: crew.cards("crash_loop"), 120)[0]["text"]
    assert "hunter2" in crew.cli("logs", "kelly")
    assert "hunter2" not in str(crew.cards()) + crew.cli("events") + crew.cli("status")
