"""What only Claude Code does."""

import json
import time

import pytest

from inview.workers.engines.common.programs import is_older
from inview.workers.mock.script import Answer, use
from support.crew import throughout, until
from support.drivers.claude import DRIVER


@pytest.fixture(params=[DRIVER], ids=["claude"])
def driver(request):
    return request.param


def test_the_agents_own_settings_apply_beside_the_hooks(stage, crew):
    kelly = stage.cast()
    (shared := crew.folder / "shared settings").mkdir()
    (shared / "secret").write_text("Not for the model.")
    own = {
        "disableAllHooks": True,
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch stopped"}]}]},
        "permissions": {"deny": ["Read(/secret)"]},
    }
    (shared / "team.json").write_text(json.dumps(own))
    kelly.config["args"] += ["--settings", "../shared settings/team.json"]
    stage.up()
    said = kelly.turn(use(*DRIVER.read(shared / "secret"))).said
    assert "denied by your permission settings" in said
    assert "Not for the model." not in said
    until((kelly.folder / "stopped").exists)
    assert kelly.row["sight"] == "in_sight"
    assert not crew.cards()


def test_a_server_left_running_in_the_background_holds_no_mail_up(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn(use("Bash", {"command": "sleep 600", "run_in_background": True}))
    crew.delivered(crew.send("kelly", "While the server runs."))
    until(lambda: "1 shell" in kelly.screen)


def test_a_queued_prompt_needs_no_hook_of_its_own(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.begin(Answer("First.", after=(gate := kelly.gate())))
    # Its response comes well before its first hook: Stop waits for the slow answer after an invalid call.
    kelly.type(cue := kelly.cue(use("NoSuchTool", {}), Answer("Second.", after=(stall := kelly.gate()))))
    until(lambda: "queued" in kelly.screen.lower())
    gate.set()
    until(lambda: kelly.model.saw(cue))
    throughout(5, lambda: not crew.cards())
    stall.set()
    kelly.reaches(sight="in_sight", activity="idle")


def test_a_prompt_to_write_a_file_is_a_dialog(stage):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    kelly.begin(kelly.write(kelly.folder / "new.txt"))
    until(lambda: "Do you want to" in kelly.screen)
    kelly.reaches(activity="blocked")


def test_mail_outlasts_the_engines_limit_on_continuing_a_turn(stage, crew):
    kelly = stage.cast()
    stage.up()
    numbers = []

    def answer_with_mail_waiting(_):
        numbers.append(crew.send("kelly", f"Letter {len(numbers)}."))
        return Answer("Next.")

    kelly.begin(*[answer_with_mail_waiting] * 11)
    until(lambda: len(numbers) == 11)
    crew.delivered(numbers[-1])
    assert all(kelly.model.saw(f"Letter {number}.") for number in range(11))


def test_a_subscriptions_usage_limit_gives_its_reset_time(stage, crew):
    kelly = stage.cast()
    kelly.config["env"] |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "made-up"}
    stage.up()
    resets_at = round(time.time()) + 7200
    kelly.begin(*DRIVER.usage_limit(resets_at))
    kelly.reaches(activity="limited")
    crew.card("limited", saying=time.strftime("%H:%M", time.localtime(resets_at)))


def test_subagents_and_compaction_are_counted(stage, version):
    kelly = stage.cast()
    stage.up()
    kelly.begin(*DRIVER.subagent(kelly.model, "true"))
    until(lambda: kelly.model.saw("The errand is done."))
    kelly.turn()
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
    if version and is_older(version, "2.1.358"):
        pytest.skip("Subagents are counted, but older versions record no tokens for compaction.")
    kelly.type(DRIVER.compact)
    until(lambda: "Compacted" in kelly.screen)
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))


def test_the_left_arrow_does_not_move_the_conversation_to_a_daemon(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn()
    conversation = crew.inspection("kelly").conversation
    kelly.press(b"\x1b[D")
    throughout(2, lambda: "new session" not in kelly.screen)
    crew.delivered(crew.send("kelly", "Still here?"))
    assert crew.inspection("kelly").conversation == conversation


def test_under_a_sandbox_with_a_session_and_pids_of_its_own_it_is_in_sight(stage, crew):
    kelly = stage.cast()
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--new-session", "--unshare-pid", "--proc", "/proc"]
    kelly.config["command"] = [*sandbox, "claude"]
    stage.up()
    crew.delivered(crew.send("kelly", "Into the sandbox."))
    assert "Into the sandbox." in kelly.turn(kelly.write(kelly.folder / "own.txt")).said
    assert kelly.row["sight"] == "in_sight"
    until(lambda: crew.inspection("kelly").witness_proven)
    assert not crew.cards()
