"""What only Claude Code does."""

import json
import shlex
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from inview.workers.engines.common.conversations import folder_slug
from inview.workers.engines.common.programs import is_older
from inview.workers.mock.script import Answer, use
from support.crew import throughout, until
from support.drivers.claude import DRIVER, edit_json


@pytest.fixture(params=[DRIVER], ids=["claude"])
def driver(request):
    return request.param


def test_the_agents_own_settings_apply_beside_the_hooks(stage, crew):
    kelly = stage.cast()
    (shared := crew.folder / "shared settings").mkdir()
    (shared / "secret").write_text("Not for the model.")
    own = {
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


def make_repository(folder):
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "First"]):
        subprocess.run(["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *words], check=True)


def trust(actor, *folders):
    projects = {str(folder): {"hasTrustDialogAccepted": True} for folder in folders}
    edit_json(actor.place.home / ".claude/.claude.json", {"projects": projects})


def worktrees(actor):
    return list(actor.folder.glob(".claude/worktrees/*"))


def works_in(actor):
    actor.reaches(sight="in_sight", activity="idle")
    return Path(psutil.Process(actor.row["pid"]).cwd())


def test_a_restart_stays_in_its_worktree_and_repeats_no_prompt(stage, crew):
    kelly = stage.cast()
    make_repository(kelly.folder)
    kelly.config["args"] += ["The first prompt.", "--worktree"]
    stage.up()
    until(lambda: "Done." in kelly.screen)
    assert [tree := works_in(kelly)] == worktrees(kelly)
    assert kelly.model.saw(f"works in {tree}")
    crew.cli("restart", "kelly")
    assert kelly.turn().said.count("The first prompt.") == 1
    assert [works_in(kelly)] == worktrees(kelly) == [tree]
    assert not crew.cards()
    assert f"cd {tree} && " in crew.cli("down")


@pytest.mark.thorough
def test_a_first_prompt_is_not_given_again_after_a_clear_and_a_restart(stage, crew):
    kelly = stage.cast()
    kelly.config["args"].append("The first prompt.")
    stage.up()
    until(lambda: "Done." in kelly.screen)
    first = crew.inspection("kelly").conversation
    kelly.type(DRIVER.clear)
    until(lambda: crew.inspection("kelly").conversation != first)
    crew.cli("restart", "kelly")
    assert "The first prompt." not in kelly.turn().said
    assert not crew.cards()


@pytest.mark.thorough
def test_a_worktree_is_kept_before_a_turn_and_after_a_kill_and_replaced_when_gone(stage, crew):
    kelly = stage.cast()
    make_repository(kelly.folder)
    kelly.config["args"].append("--worktree=fix/one")
    stage.up()
    tree = works_in(kelly)
    crew.cli("restart", "kelly")
    cue = kelly.begin(kelly.write(tree / "work.txt"))
    until((tree / "work.txt").exists)
    before = kelly.reaches(activity="idle")["run"]
    crew.cli("kill", "kelly")
    until(lambda: kelly.row["run"] != before)
    assert [works_in(kelly)] == worktrees(kelly) == [tree]

    crew.cli("down")
    subprocess.run(["git", "-C", kelly.folder, "worktree", "remove", "--force", "--force", tree], check=True)
    stage.up()
    crew.card("incomplete_restart", f"{tree}, which is gone")
    assert cue in kelly.turn().said
    assert [works_in(kelly)] == worktrees(kelly)


@pytest.mark.thorough
def test_a_worktree_that_a_tool_enters_is_the_agents_own_until_it_is_left(stage, crew):
    kelly = stage.cast(folder="repo/billing")
    make_repository(root := kelly.folder.parent)
    kelly.config["folders"] = {"write": []}
    trust(kelly, root)
    stage.up()
    kelly.turn(use("EnterWorktree", {"name": "one"}))
    tree = root / ".claude/worktrees/one"
    crew.cli("restart", "kelly")
    assert works_in(kelly).is_relative_to(tree)
    kelly.turn(kelly.write(tree / "billing/own.txt"), kelly.write(tree / "other.txt"))
    assert [file.name for file in tree.rglob("*.txt")] == ["own.txt"]
    kelly.turn(use("ExitWorktree", {"action": "keep"}))
    crew.cli("restart", "kelly")
    assert works_in(kelly) == kelly.folder


@pytest.mark.thorough
@pytest.mark.parametrize("args", [[], ["--worktree"]])
def test_a_conversation_follows_a_renamed_project(stage, crew, args):
    kelly = stage.cast()
    make_repository(kelly.folder)
    kelly.config["args"] += args
    stage.up()
    cue = kelly.begin(Answer("Noted."))
    until(lambda: "Noted." in kelly.screen)
    place = works_in(kelly).relative_to(crew.folder)
    crew.cli("down")
    crew.rename()
    trust(kelly, crew.folder / place)
    crew.cli("up", "--detach")
    assert cue in kelly.turn().said
    assert works_in(kelly) == crew.folder / place
    until(lambda: crew.inspection("kelly").witness_proven)
    assert ["worktree repair" in card["text"] for card in crew.cards()] == [True for _ in args]


def test_hooks_that_the_owner_turned_off_stay_off_until_the_config_opts_in(stage, crew):
    kelly = stage.cast()
    DRIVER.owner_hooks(kelly.place, "touch prompted", "touch stopped")
    edit_json(kelly.place.home / ".claude/settings.json", {"disableAllHooks": True})
    stage.up(wait=False)
    crew.card("out_of_sight", "enable_hooks: true")
    kelly.turn()
    assert not list(kelly.folder.iterdir())
    kelly.config["enable_hooks"] = True
    crew.save()
    crew.cli("reload")
    crew.cli("restart", "kelly")
    crew.delivered(crew.send("kelly", "With hooks."))
    assert (kelly.folder / "prompted").exists()


@pytest.mark.thorough
def test_doctor_tells_of_hooks_that_the_owner_turned_off(stage, crew):
    kelly = stage.cast(auto_approve=False)
    edit_json(kelly.place.home / ".claude/settings.json", {"disableAllHooks": True})
    crew.write({"kelly": kelly.config, "pam": kelly.config | {"enable_hooks": True}})
    refused = crew.run("doctor", "kelly")
    assert (refused.returncode, "enable_hooks" in refused.stdout) == (1, True)
    assert crew.json("doctor", "pam")["ok"]


@pytest.mark.thorough
def test_under_a_managed_list_of_mcp_servers_it_runs_and_says_what_it_lacks(stage, crew, tmp_path):
    stage.cast(auto_approve=False)
    (extra := tmp_path / "etc/claude-code").mkdir(parents=True)
    (extra / "managed-mcp.json").write_text('{"mcpServers": {}}')
    mount = f"mount -t overlay overlay -o ro,lowerdir={shlex.quote(str(extra.parent))}:/etc /etc"
    crew.wrapper = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    stage.up()
    crew.card("no_team_tools", "/etc/claude-code/managed-mcp.json does not allow")
    crew.delivered(crew.send("kelly", "Under policy."))
    assert len(crew.cards()) == 1
    assert crew.json("doctor", "kelly")["ok"]


def test_mail_arrives_when_enter_is_a_new_line_and_suggestions_would_look_like_a_draft(stage, crew):
    kelly = stage.cast()
    keys = {"context": "Chat", "bindings": {"enter": "chat:newline", "alt+enter": "chat:submit"}}
    (kelly.place.home / ".claude/keybindings.json").write_text(json.dumps({"bindings": [keys]}))
    ides = {"CLAUDE_CODE_SSE_PORT": "1", "VSCODE_GIT_ASKPASS_MAIN": "/ide/main.js", "GIT_ASKPASS": "/ide/askpass.sh"}
    crew.env |= ides | {"NO_COLOR": "1", "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "1"}
    stage.up()
    crew.delivered(crew.send("kelly", "Past the binding."))
    variables = psutil.Process(kelly.row["pid"]).environ()
    assert variables.keys().isdisjoint(ides)
    assert variables["DISABLE_AUTOUPDATER"] == "1"


@pytest.mark.thorough
def test_a_message_from_another_session_does_not_reach_an_agent(stage, crew):
    kelly, pam = stage.cast(), stage.cast("pam")
    kelly.config["args"] += ["--name", "kelly"]
    pam.config["env"]["CLAUDE_CONFIG_DIR"] = kelly.config["env"]["CLAUDE_CONFIG_DIR"]
    trust(kelly, kelly.folder, pam.folder)
    stage.up()
    said = pam.turn(use("SendMessage", {"to": "kelly", "summary": "Work", "message": "Past inview."})).said
    assert "another Claude session" in said
    throughout(5, lambda: not kelly.model.saw("Past inview."))


@pytest.mark.thorough
def test_the_name_of_the_owners_worktree_does_not_open_it_to_a_confined_agent(stage, crew):
    kelly = stage.cast(folder="repo/billing")
    make_repository(root := kelly.folder.parent)
    tree = root / ".claude/worktrees/owner+fix"
    subprocess.run(["git", "-C", root, "worktree", "add", "-q", "-b", "worktree-owner+fix", tree], check=True)
    kelly.config["folders"] = {"write": []}
    trust(kelly, root)
    stage.up()
    kelly.turn(use("EnterWorktree", {"name": "owner/fix"}))
    kelly.turn(kelly.write(tree / "billing/planted.txt"))
    assert not (tree / "billing/planted.txt").exists()
    assert works_in(kelly) == kelly.folder


@pytest.mark.thorough
def test_a_wrapper_that_changes_folder_still_works_after_a_restart(stage, crew):
    kelly = stage.cast()
    (inner := kelly.folder / "api").mkdir()
    kelly.config["command"] = ["sh", "-c", 'cd api && exec claude "$@"', "sh"]
    trust(kelly, inner)
    stage.up()
    cue = kelly.begin(Answer("Noted."))
    until(lambda: "Noted." in kelly.screen)
    crew.cli("restart", "kelly")
    assert cue in kelly.turn().said
    assert works_in(kelly) == inner
    assert not crew.cards()


@pytest.mark.thorough
def test_the_engine_files_a_folder_with_an_emoji_where_inview_expects(stage, crew):
    kelly = stage.cast(folder="🚀 café")
    stage.up()
    kelly.turn()
    filed = until(lambda: list(kelly.place.home.glob(".claude/projects/*/*.jsonl")))
    assert [file.parent.name for file in filed] == [folder_slug(kelly.folder)]


@pytest.mark.thorough
def test_the_engine_says_that_its_updater_is_off(stage, crew):
    kelly = stage.cast()
    kelly.config["env"]["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = ""  # This would turn the updater off too.
    stage.up()
    variables = psutil.Process(kelly.row["pid"]).environ()

    def updater(env):
        said = subprocess.run(
            ["claude", "doctor"], env=env, cwd=kelly.folder, input="", capture_output=True, text=True, timeout=60
        )
        return next(line for line in said.stdout.splitlines() if "Auto-updates:" in line)

    assert "disabled" in updater(variables)
    assert "enabled" in updater(variables | {"DISABLE_AUTOUPDATER": ""})
