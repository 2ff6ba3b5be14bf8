"""Every real engine: doctor passes a healthy one, and each of its checks can fail."""

import contextlib
import json
import shlex
import signal
import subprocess

import psutil
import pytest

from inview.supervisor.client import actions, team_control
from inview.supervisor.doctor import settings
from inview.supervisor.doctor.checks import Checks
from inview.supervisor.doctor.report import CHECKS
from inview.supervisor.doctor.trial import NAME, Trial
from inview.supervisor.doctor.trial_agent import make_trial_agent
from support.crew import INVIEW, alive, fake, until
from support.drivers import Place
from support.drivers.codex import DRIVER as CODEX


@pytest.fixture
def kelly(stage, crew):
    """To doctor, her home is the owner's and her mock model is the one that costs money."""
    (temp := crew.folder.parent / "temp").mkdir()
    crew.env["TMPDIR"] = str(temp)
    return stage.cast(auto_approve=False)


def doctor(crew, *names):
    command = [INVIEW, "-c", crew.file, "doctor", "--json", *names]
    result = subprocess.run(command, env=crew.env, capture_output=True, text=True, timeout=400)
    print(result.stdout, result.stderr)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return report


def files(crew):
    paths = (path for path in crew.folder.parent.rglob("*") if path.name != "temp")
    return {path: path.lstat().st_mtime_ns for path in paths}


def results(checks):
    return {name: check.result for name, check in checks}


def test_a_healthy_engine_passes_once_for_agents_alike_and_nothing_of_the_owners_is_used(kelly, crew, version):
    crew.env = kelly.config["env"] | crew.env
    kelly.config["args"] = []  # A rehearsal's own would lead to her model.
    twin = kelly.config | {"folder": "twin", "folders": {"write": []}}
    crew.write({"kelly": kelly.config, "twin": twin, "oscar": fake(folder="oscar")})
    (startup := kelly.place.home / "startup").write_text(f"echo Welcome; . {kelly.place.home}/keys\n")
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in kelly.config["env"].items())
    startup.with_name("keys").write_text("".join(exports))
    crew.env["BASH_ENV"] = str(startup)
    before = files(crew)
    report = doctor(crew, "kelly", "twin")
    (engine,) = report["engines"]
    assert report["ok"]
    assert engine["agents"] == ["kelly", "twin"]
    assert engine["version"]
    assert version in (None, engine["version"])
    refuses = engine["bridge"] != "proxy"
    expected = set(CHECKS) if refuses else {"check_in", "tool_hook", "mail", "usage"}
    assert {name for name, check in engine["checks"].items() if check["result"] == "ok"} >= expected
    assert {agent["file_tools"] for agent in report["agents"]} == {"hook" if refuses else "nothing"}
    assert not kelly.model.requests
    assert files(crew) == before


@pytest.mark.parametrize("driver", [CODEX], ids=["codex"])
@pytest.mark.parametrize("network", [True, False])
def test_the_sandbox_is_foreseen_from_the_owners_settings_as_a_real_launch_has_it(stage, kelly, crew, network):
    with (kelly.place.home / ".codex/config.toml").open("a") as file:
        file.write(f"[sandbox_workspace_write]\nnetwork_access = {json.dumps(network)}\n")
    others = {"oscar": fake(folder="oscar")}
    crew.write({"kelly": kelly.config} | others)
    before = files(crew)
    causes, foreseen = settings.examine(team_control.load_team(str(crew.file)), "kelly", may_run=True)
    assert files(crew) == before
    assert not causes
    stage.up(others)
    assert foreseen is kelly.row["sandboxed"]


def test_a_switch_that_turns_hooks_off_fails_and_is_named(kelly, crew):
    kelly.config["args"] = []
    cause = kelly.driver.hooks_off(kelly.place)
    crew.write({"kelly": kelly.config})
    report = doctor(crew)
    (agent,) = report["agents"]
    assert not report["ok"]
    assert any(cause in found["finding"] and found["remedy"] for found in agent["causes"])
    assert agent["file_tools"] != "hook"


FORBIDS_WRITING = {
    "claude": ["--disallowedTools", "Write", "Edit"],
    "codex": ["--sandbox", "read-only"],
    "copilot": ["--excluded-tools", "create", "edit"],
    "gemini": ["--approval-mode", "plan"],
    "opencode": ["--agent", "plan"],
    "qwen": ["--exclude-tools", "write_file", "edit"],
}


@pytest.mark.thorough
def test_an_agent_that_may_not_write_passes(kelly, crew):
    kelly.config["args"] = FORBIDS_WRITING[kelly.driver.preset]
    crew.write({"kelly": kelly.config})
    assert doctor(crew)["ok"]


@pytest.fixture
def trial(kelly, crew):
    crew.write({"kelly": {"preset": kelly.driver.preset}})
    with Trial(make_trial_agent(team_control.load_team(str(crew.file)).agents["kelly"]).agent) as trial:
        trial.place = Place(trial.home, trial.folder, trial.entry)
        yield trial


def test_check_in_fails_with_hooks_off_and_nothing_else_is_claimed(trial, driver):
    driver.hooks_off(trial.place)
    found = results(Checks(trial).run())
    assert found.pop("check_in") == "failed"
    assert set(found.values()) <= {"not_tried", "not_available"}


def test_witness_usage_deny_and_health_each_fail_when_they_do_not_work(trial, driver, monkeypatch):
    if not trial.engine.has_transcript:
        pytest.skip("These checks are not available without a transcript.")
    driver.auto_approve(trial.place)
    driver.hide_transcripts(trial.place)
    trial.entry["folders"] = "off"
    monkeypatch.setattr(Checks, "_resume", lambda _: None)  # A restart would only take time.
    found = dict(Checks(trial).run())
    failed = {name for name, check in found.items() if check.result != "ok"}
    assert failed == {"witness", "usage", "deny", "health"}, found
    assert "wrote a file" in found["deny"].reason


def test_the_tool_hook_and_resume_each_fail_when_they_do_not_work(trial, monkeypatch):
    restart = actions.restart
    monkeypatch.setattr(actions, "restart", lambda client, name: restart(client, name, fresh=True))
    found = {}
    for name, check in Checks(trial).run():
        found[name] = check
        if name == "usage":
            assert found["mail"].result == "ok", found
            actions.drill(trial.client, NAME)
    assert found["tool_hook"].result == "failed"
    if trial.engine.has_transcript:
        assert "not given its earlier answer" in found["resume"].reason


def test_ctrl_c_leaves_no_process_and_no_file(kelly, crew):
    crew.write({"kelly": {"preset": kelly.driver.preset}})
    temp = crew.folder.parent / "temp"

    def engine_runs():
        tables = [json.loads(table.read_text()) for table in temp.glob("*/state/table.json")]
        return any(table["agents"] and table["agents"][0]["pid"] for table in tables)

    with subprocess.Popen([INVIEW, "-c", crew.file, "doctor"], env=crew.env) as run:
        until(engine_runs, timeout=120)
        started = [process.pid for process in psutil.Process(run.pid).children(recursive=True)]
        while run.poll() is None:
            run.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(0.1)
    assert run.returncode
    assert len(started) > 5
    until(lambda: not any(map(alive, started)))
    assert not list(temp.iterdir())
