"""Setting up and living with a team: `init`, `paths`, `events`, `reload`, completion and the service units."""

import configparser
import importlib.metadata
import json
import os
import plistlib
import shlex
import subprocess
from pathlib import Path

import pexpect
import pytest

from inview.config.json_schema import json_schema
from inview.supervisor.client import team_control
from support import ROOT
from support.crew import INVIEW, alive, fake, until

EXAMPLES = ROOT / "config/examples"


def inview(crew, *args, cwd=None, **env):
    """With no -c, as an owner types it."""
    options = {"cwd": cwd or crew.folder, "env": crew.env | env, "timeout": 120}
    return subprocess.run([INVIEW, *args], capture_output=True, text=True, **options)


def test_init_with_no_engine_writes_a_team_that_runs_and_is_never_overwritten(crew, tmp_path):
    assert "inview init" in inview(crew, "status").stderr
    assert "No engine is installed" in inview(crew, "init", PATH=str(tmp_path)).stdout
    try:
        crew.cli("up", "--detach")
        crew.delivered(crew.send("michael", "Hello"))
    finally:
        team_control.down(crew.client)
    for name in ("inview.yaml", "inview.yml"):
        crew.file.rename(crew.folder / name).write_text("mine")
        result = inview(crew, "init")
        assert (result.returncode, f"{name} is there already" in result.stderr) == (1, True)
        assert {path.name: path.read_text() for path in crew.folder.glob("inview.*")} == {name: "mine"}


def test_init_finds_the_installed_engines(crew, tmp_path, monkeypatch):
    for program in ("codex", "gemini"):
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "inview attach codex" in inview(crew, "init", PATH=str(tmp_path)).stdout
    team = team_control.load_team(str(crew.file))
    assert (team.lead, [agent.engine for agent in team.agents.values()]) == ("codex", ["codex", "gemini"])


def test_version_and_schema_need_no_config(crew):
    assert inview(crew, "--version").stdout == f"inview, version {importlib.metadata.version('inview')}\n"
    assert json.loads(inview(crew, "schema").stdout) == json_schema()


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color(crew, no_color, coloured):
    crew.write({"kelly": fake()})
    shown = pexpect.run(shlex.join([INVIEW, "paths"]), cwd=crew.folder, env=crew.env | {"NO_COLOR": no_color})
    assert (b"WHERE" in shown, b"\x1b[" in shown) == (True, coloured)


def test_bash_completes_commands_and_agents(crew):
    def complete(line, cwd=crew.folder):
        words = f"COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))"
        script = f'eval "$(inview completion bash)"; {words}; _inview_completion inview; echo "${{COMPREPLY[@]}}"'
        env = crew.env | {"PATH": f"{Path(INVIEW).parent}:{os.defpath}"}
        result = subprocess.run(["bash", "-c", script], cwd=cwd, env=env, capture_output=True, text=True)
        assert "Traceback" not in result.stderr
        return result.stdout.split()

    assert complete("inview send k") == []
    crew.write({"kelly": fake(), "kevin": fake(), "walter": fake()})
    assert complete("inview res") == ["restart", "resume"]
    assert complete("inview send Ke") == ["kelly", "kevin"]
    assert complete(f"inview -c {shlex.quote(str(crew.file))} kill wa", cwd="/") == ["walter", "watchdog"]


def test_paths_and_events_from_a_subfolder(crew):
    crew.up({"kelly": fake(folder="a b/c")})
    kept = json.loads(inview(crew, "paths", "--json", cwd=crew.folder / "a b/c").stdout)
    assert (kept["config"], kept["state"]) == (str(crew.file), str(crew.state))
    assert [what for what, path in kept.items() if what != "notified" and not os.path.exists(path)] == []

    crew.reaches("kelly", sight="in_sight")
    followed = crew.folder / "followed"
    command = [INVIEW, "events", "--follow", "--json"]
    with followed.open("w") as out, subprocess.Popen(command, cwd=crew.folder, stdout=out) as follower:
        try:
            until(lambda: "in_sight" in followed.read_text())
            crew.send("kelly", "\x1b]0;title\x07[red]Hello")
            until(lambda: "mail_delivered" in followed.read_text())
        finally:
            follower.terminate()
    crew.cli("down")
    seen, stored = [json.loads(line) for line in followed.read_text().splitlines()], crew.json("events")
    assert [stored.count(event) == seen.count(event) == 1 for event in seen] == [True] * len(seen)
    assert crew.json("events", "-n", "1") == stored[-1:]
    assert "\\x1b]0;title\\x07[red]Hello" in crew.cli("events")


def test_reload_touches_only_what_changed_and_a_bad_file_changes_nothing(crew):
    crew.up({name: fake() for name in ("michael", "kelly", "oscar", "toby")})
    pids = {name: crew.reaches(name, sight="in_sight")["pid"] for name in crew.client.names()}
    agents = crew.config["agents"]
    agents["pam"] = {"preset": "fake"}
    agents["kelly"]["env"] = {"MODE": "new"}
    agents["oscar"]["watchdog"] = {"grace": "5m"}
    del agents["toby"]
    crew.save()
    good, running = crew.file.read_text(), Path(crew.client.paths.team).read_bytes()
    for bad in (good + "lead: nobody\n", good + "{"):
        crew.file.write_text(bad)
        assert "inview.yaml:" in crew.refused("reload")
        assert {row["name"]: row["pid"] for row in crew.json("status")["agents"]} == pids
        assert Path(crew.client.paths.team).read_bytes() == running

    crew.file.write_text(good)
    assert crew.cli("reload").splitlines() == [
        "Changed kelly, with a restart.",
        "Changed oscar, with no restart.",
        "Added pam.",
        "Removed toby.",
    ]
    until(lambda: not alive(pids["toby"]) and not alive(pids["kelly"]))
    until(lambda: crew.row("kelly")["pid"] not in (None, pids["kelly"]))
    after = {name: crew.reaches(name, sight="in_sight")["pid"] for name in crew.client.names()}
    assert list(after) == ["michael", "kelly", "oscar", "pam"]
    assert (after["michael"], after["oscar"]) == (pids["michael"], pids["oscar"])
    assert crew.cards() == []


def test_the_command_of_the_service_units_runs_the_team_until_sigterm(crew, tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(EXAMPLES / "inview.service")
    words = unit["Service"]["ExecStart"].split()
    plist = plistlib.loads((EXAMPLES / "inview.plist").read_bytes())
    assert plist["ProgramArguments"] == [word.replace("%h", "/Users/owner") for word in words]
    crew.write({"kelly": fake("--do", "turn work:600")})
    command = [INVIEW, *(word.replace("%h", str(tmp_path)) for word in words[1:])]
    with subprocess.Popen(command, env=crew.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout.readline()
            pid = crew.reaches("kelly", activity="working")["pid"]
        finally:
            service.terminate()
        assert service.wait(60) == 0
    assert not (crew.client.running or alive(pid))
