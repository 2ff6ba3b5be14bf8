"""What is particular to Codex: trusted hashes, no daemon, its sandbox, and threads beside the conversation."""

import json

import psutil
import pytest

from inview.workers.mock.script import Answer, use
from support.crew import fake, until
from support.drivers.codex import DRIVER, trust_hash


@pytest.fixture
def driver():
    return DRIVER


def run(command):
    """A command that stays in the sandbox."""
    return use("exec_command", {"cmd": command})


def test_the_owners_home_flags_and_hooks_are_honoured_and_no_daemon_runs_the_tools(stage, crew):
    kelly = stage.cast(auto_approve=False)
    home = (kelly.place.home / ".codex").rename(kelly.place.home / "my codex")
    settings = home / "config.toml"
    mark = f"touch {kelly.folder}/stopped"
    trusted = f'"/<session-flags>/config.toml:stop:0:0"={{trusted_hash="{trust_hash("stop", mark)}"}}'
    kelly.config["env"]["CODEX_HOME"] = str(home)
    kelly.config["args"] += ["-c", f'hooks.Stop=[{{hooks=[{{type="command",command={json.dumps(mark)}}}]}}]']
    kelly.config["args"] += ["-c", f"hooks.state={{{trusted}}}", "--dangerously-bypass-approvals-and-sandbox"]
    stage.up()

    cue = kelly.begin(run("echo $PPID > parent"))
    until((kelly.folder / "stopped").exists)
    engine = psutil.Process(kelly.reaches(sight="in_sight", activity="idle")["pid"])
    assert int((kelly.folder / "parent").read_text()) in [process.pid for process in (engine, *engine.children())]
    assert "trusted_hash" not in settings.read_text()
    crew.cli("restart", "kelly")
    assert cue in kelly.turn().said


def test_an_untrusted_hook_of_the_owners_is_not_trusted_along_with_inviews(stage):
    kelly = stage.cast()
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}
    (kelly.place.home / ".codex/hooks.json").write_text(json.dumps({"hooks": hooks}))
    stage.up(wait=False)
    kelly.reaches(activity="blocked")
    until(lambda: "1 hook is new or changed" in kelly.screen)


def test_a_review_takes_no_mail_and_its_tokens_count(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn()
    cue = kelly.cue(Answer(calls=run("true").calls, after=(gate := kelly.gate())))
    kelly.type(f"/review {cue}")
    until(lambda: kelly.model.saw(cue))
    number = crew.send("kelly", "Not for the reviewer.")
    gate.set()
    crew.delivered(number)
    kelly.turn(*DRIVER.subagent(kelly.model, "true"))
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
    assert crew.inspection("kelly").evidence.missed is None
    assert not crew.cards()


@pytest.mark.parametrize("network", [True, False])
def test_the_sandbox_holds_the_shell_and_approved_commands_keep_the_network(stage, crew, network, version):
    kelly = stage.cast(auto_approve=False)
    kelly.config["folders"] = {"write": ["docs"]}
    kelly.config["args"] += ["-c", f"sandbox_workspace_write.network_access={json.dumps(network)}"]
    for folder in ("docs", "oscar"):
        (crew.folder / folder).mkdir()
    (crew.folder / "oscar/notes").write_text("For Oscar alone.")
    stage.up({"oscar": fake(folder="oscar")})

    said = kelly.turn(run("touch own ../docs/allowed ../oscar/planted; cat ../oscar/notes")).said
    assert (kelly.folder / "own").exists(), said[-500:]
    assert (crew.folder / "docs/allowed").exists()
    assert not (crew.folder / "oscar/planted").exists()
    if not version:  # An older one cannot deny the files in the state folder.
        assert kelly.row["sandboxed"] is network
    assert ("For Oscar alone." not in said) is network

    address = kelly.model.url.removeprefix("http://").replace(":", "/")
    kelly.begin(kelly.shell(f"bash -c ': > /dev/tcp/{address}' && touch connected"))
    kelly.reaches(activity="blocked")
    kelly.press_until(DRIVER.approve, (kelly.folder / "connected").exists)


@pytest.mark.parametrize("line", ['hide_agent_reasoning = "hunter2"', 'model = "hunter2', "model = hunter2"])
def test_the_card_for_a_config_that_codex_refuses_does_not_quote_it(stage, crew, line):
    kelly = stage.cast(auto_approve=False)
    (kelly.place.home / ".codex/config.toml").write_text(f"{line}\n")
    stage.up(wait=False)
    crew.card("crash_loop", saying="Its last words:")
    assert "hunter2" in crew.cli("logs", "kelly")
    assert "hunter2" not in str(crew.cards()) + crew.cli("events") + crew.cli("status")


def test_a_version_too_old_to_start_gets_a_card_that_says_so(stage, crew, version):
    if version != "0.152.1":
        pytest.skip("It needs `--with codex@0.152.1`.")
    stage.cast()
    stage.up(wait=False)
    text = crew.card("crash_loop", saying="Codex 0.152.1 is too old")["text"]
    assert "error: unexpected argument '--no-daemon' found" in text
    assert "`args`" not in str(crew.cards())
