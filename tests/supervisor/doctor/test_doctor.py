"""Doctor with no real engine: what a trial is kept from, and what is said of agents that cannot be tried."""

import json
import shlex
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from inview.config.errors import UserError
from inview.config.git_repository import find_repository
from inview.config.team import Agent
from inview.supervisor.client import team_control
from inview.supervisor.doctor import isolation, selection, settings
from inview.supervisor.doctor.diagnosis import too_old
from inview.supervisor.doctor.report import CHECKS, Cause, Check, EngineReport
from inview.supervisor.doctor.shell import examine_shell
from inview.supervisor.doctor.trial import Trial
from inview.supervisor.doctor.trial_agent import make_trial_agent
from inview.workers.engines import all_engines
from inview.workers.engines.facts import Launch
from inview.workers.engines.opencode.launch import OpenCodeLauncher
from support.crew import fake

LONG = isolation.long_names("  -p, --profile <NAME>\n  -r, --resume [id]  Go on\n  -m, --model\n  -c, --config <k=v>")


@pytest.mark.parametrize(
    "unsafe",
    [
        "-c model_provider=paid",
        "-cmodel_providers.mock.base_url=elsewhere",
        "--config=log_dir='\"/home/owner/logs\"'",
        "--openai-base-url gateway",
        "--apiKey sk-real",
        "--gateway=https://example.org",
        "--auth-type oauth",
        "--oss",
        "--cloud",
        "-m vendor/large",
        "-p work",
        "-r",
        "--continue",
        "--settings '{\"env\": {}}'",
        "--settings mine.json",
        "--debug-file ~/debug.log",
        "--add-dir docs ../billing",
        "--disallowedTools Write Edit",
        "--tools Bash",
        "--deny-tool write",
        "--exclude-tools=write_file",
        "--approval-mode plan",
        "--agent reviewer",
        "--max-session-turns 1",
    ],
)
def test_an_argument_that_could_reach_an_account_or_the_owners_files_is_left_out(unsafe, tmp_path):
    (tmp_path / "mine.json").touch()
    kept, left_out = isolation.safe_arguments(["--bare", *shlex.split(unsafe), "--verbose"], str(tmp_path), LONG)
    assert kept == ["--bare", "--verbose"]
    (name,) = left_out
    assert unsafe.startswith(name)
    assert not {" ", "="} & set(name)


def test_other_arguments_are_kept_in_order(tmp_path):
    (tmp_path / "hooks").mkdir()
    args = shlex.split(
        "--disable hooks -m gpt-5.1 -c features.hooks=false --no-session-persistence --sandbox=read-only "
        "--allow-all-tools --allowedTools Write"
    )
    assert isolation.safe_arguments(args, str(tmp_path), LONG) == (args, [])


def test_options_that_a_wrapper_passes_on_are_judged_too(tmp_path):
    args = ["--", "engine", "--continue", "--verbose"]
    assert isolation.safe_arguments(args, str(tmp_path), LONG) == (["--", "engine", "--verbose"], ["--continue"])


def test_a_trial_has_none_of_the_owners_variables_and_a_proxy_that_leads_nowhere(monkeypatch):
    for name in ("SOME_API_KEY", "XDG_CONFIG_HOME", "HOME", "https_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "the-owners")
    monkeypatch.setenv("PYTHONUSERBASE", "/packages")
    with isolation.Scratch() as scratch:
        assert "the-owners" not in scratch.env.values()
        assert scratch.env["HOME"] == str(scratch.home)
        with pytest.raises(OSError):
            socket.create_connection(("127.0.0.1", urlsplit(scratch.env["https_proxy"]).port), timeout=2)
    assert not scratch.root.exists()


def claude(*command, **fields):
    return Agent(name="kelly", command=command or ("claude",), cwd="/", engine="claude", bridge="hooks", **fields)


def test_an_agents_variables_are_left_out_and_those_that_differ_only_so_run_alike():
    env = {"ANTHROPIC_API_KEY": "real", "CLAUDE_CODE_USE_BEDROCK": "1"}
    trial_agent = make_trial_agent(
        claude("claude", "--cloud", env=env, args=("--continue",), resume="abc", prompt="Go")
    )
    assert trial_agent.agent == make_trial_agent(claude()).agent
    assert trial_agent.agent != make_trial_agent(claude(args=("--bare",))).agent
    assert trial_agent.left_out == ["--cloud", "--continue", *env]


@pytest.mark.parametrize("word", ["ANTHROPIC_API_KEY=real", "CLAUDE_CONFIG_DIR=/home/owner/work", "HOME=/home/owner"])
def test_a_command_that_names_an_account_is_not_started(word):
    assert "might make paid calls" in make_trial_agent(claude("env", word, "claude")).not_started


def test_a_script_that_may_set_an_account_is_not_started(tmp_path):
    script = tmp_path / "wrapper"
    script.write_text('#!/bin/sh\n# See https://example.org.\nexec claude "$@"\n')
    script.chmod(0o700)
    assert not make_trial_agent(claude(str(script))).not_started
    script.write_text('#!/bin/sh\nANTHROPIC_BASE_URL=http://127.0.0.1:4000 exec claude "$@"\n')
    assert "might make paid calls" in make_trial_agent(claude(str(script))).not_started


def test_short_options_in_a_command_are_the_engines_once_it_is_named():
    assert isolation.split_command(["nice", "-n5", "claude", "-w"], "claude", "/") == (
        ["nice", "-n5", "claude"],
        ["-w"],
    )


def test_a_trial_turns_hooks_on_only_for_an_agent_that_opts_in():
    for opts_in in (False, True):
        with Trial(make_trial_agent(claude(enable_hooks=opts_in)).agent) as trial:
            assert trial.entry["enable_hooks"] is opts_in


@pytest.mark.parametrize(
    ("bridge", "deny", "causes", "sandboxed", "expected"),
    [
        ("hooks", "ok", [], False, ("hook", "nothing")),
        ("plugin", "ok", [], True, ("hook", "sandbox")),
        ("hooks", "failed", [], False, ("nothing", "nothing")),
        ("hooks", "ok", [Cause("Hooks are off.")], True, ("sandbox", "sandbox")),
        ("hooks", "not_tried", [], None, ("unknown", "unknown")),
        ("proxy", "not_available", [], False, ("nothing", "nothing")),
    ],
)
def test_only_a_hook_that_was_seen_to_refuse_is_said_to_enforce(bridge, deny, causes, sandboxed, expected):
    checks = dict.fromkeys(CHECKS, Check("ok")) | {"deny": Check(deny)}
    report = EngineReport(engine="some", product="Some", bridge=bridge, agents=["kelly"], checks=checks)
    assert settings.enforcers(report, causes, sandboxed) == expected


def test_a_command_that_cannot_be_pointed_at_the_mock_is_never_run(crew):
    command = ["touch", str(marker := crew.folder / "ran")]
    crew.write({"mine": {"command": command, "bridge": "hooks"}, "builds": {"command": command}})
    said = crew.cli("doctor")
    assert "might make paid calls" in said
    assert "no bridge" in said
    assert "Not tried: mine." in said
    mine, builds = crew.json("doctor")["agents"]
    assert (mine["file_tools"], builds["file_tools"]) == ("unknown", "nothing")
    assert not marker.exists()
    assert not crew.state.exists()


def test_a_cause_fails_only_the_agent_that_has_it(crew):
    crew.write({"kelly": fake("--no-hooks", folder="kelly"), "oscar": fake(folder="oscar", folders={"write": []})})
    result = crew.run("doctor", "fake", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert [engine["agents"] for engine in report["engines"]] == [["kelly", "oscar"]]
    kelly, oscar = report["agents"]
    assert "--no-hooks" in kelly["causes"][0]["finding"]
    assert oscar["limits"][1:] == ["Kelly's folder", "`folders.write`"]
    assert crew.json("doctor", "Oscar")["ok"]
    assert "Known names: kelly, oscar" in crew.refused("doctor", "toby")


def examine_opencode(crew, folder="kelly"):
    """Its launch runs no program, so any command will do."""
    env = {"HOME": str(crew.folder / "home")}
    crew.write({"kelly": {"preset": "opencode", "command": ["true"], "folder": folder, "env": env}})
    return settings.examine(team_control.load_team(str(crew.file)), "kelly", may_run=True)


@pytest.mark.parametrize("job", ["causes", "launch"])
@pytest.mark.parametrize("read", [bytes.decode, float])
def test_settings_that_cannot_be_read_fail_the_agent_and_are_not_quoted(crew, monkeypatch, job, read):
    monkeypatch.setattr(OpenCodeLauncher, job, lambda *_: read(b'{"key": "made-up-secret"} // caf\xe9'))
    (cause,), sandboxed = examine_opencode(crew)
    assert "could not be read" in cause.finding
    assert "made-up-secret" not in cause.finding
    assert sandboxed is None


def test_the_replica_of_a_folder_is_in_a_replica_of_its_repository(crew, monkeypatch):
    def launch(launcher, limits):
        tops.append(find_repository(launcher.setup.agent.cwd).work_tree)
        return Launch(argv=[], env={})

    tops = []
    monkeypatch.setattr(OpenCodeLauncher, "launch", launch)
    (crew.folder / "project/.git").mkdir(parents=True)
    (crew.folder / "project/.git/HEAD").touch()
    assert examine_opencode(crew, "project/part") == ([], False)
    (top,) = tops
    assert top.name == "project"
    assert not top.is_relative_to(crew.folder)


def test_with_no_config_and_no_engine_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="no engine that inview knows"):
        selection.installed_team()


def test_a_version_is_too_old_only_below_the_oldest_that_is_known_to_work():
    oldest = all_engines()["claude"].oldest_version
    assert f"Claude Code 1.0.0 is older than {oldest}" in too_old("claude", "1.0.0")
    assert too_old("claude", oldest) is None


def test_the_owners_shell_is_run_and_a_trial_gets_only_an_imitation_of_its_noise(crew):
    (startup := crew.folder / "startup").write_text("echo Welcome; export GEMINI_API_KEY=the-owners")
    (bash := crew.folder / "bash").write_text('#!/bin/sh\necho Welcome; exec /bin/sh "$@"')
    bash.chmod(0o755)
    entry = {"preset": "gemini", "command": ["true"]}
    home = {"HOME": str(crew.folder), "SHELL": "/bin/sh"}
    kelly, oscar = home | {"BASH_ENV": str(startup)}, home | {"PATH": f"{crew.folder}:/usr/bin:/bin"}
    crew.write({"kelly": entry | {"env": kelly}, "oscar": entry | {"env": oscar}})
    team = team_control.load_team(str(crew.file))
    assert examine_shell(team, "kelly") == (("bash_env",), ())
    (cause,) = examine_shell(team, "oscar").causes
    assert "a start-up file of bash prints" in cause.finding
    with Trial(make_trial_agent(team.agents["kelly"]).agent, ["bash_env"]) as trial:
        said = subprocess.check_output(["bash", "-c", "env"], env=trial.entry["env"], text=True)
    assert said.startswith("Welcome")
    assert "the-owners" not in said


@pytest.mark.parametrize(
    ("line", "may"),
    [
        ('exec /home/kelly/bin/claude "$@"', False),
        ("export ANTHROPIC_API_KEY=$(pass work)", True),
        ("export CODEX_HOME=/srv/codex", True),
        ("export GATEWAY=http://127.0.0.1:4000", True),
        ("cd /srv && . ./settings", True),
    ],
)
def test_a_script_that_may_choose_an_account_is_not_run_unasked(tmp_path, line, may):
    (script := tmp_path / "wrapper").write_text(f"#!/bin/sh\n{line}\n")
    script.chmod(0o755)
    assert isolation.may_set_an_account(["nice", "wrapper"], f"{tmp_path}:/usr/bin") is may
