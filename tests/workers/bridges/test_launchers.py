"""A launcher around the engine does not make its hooks a stranger's, and a nested engine is still told apart."""

import shlex
import shutil
import subprocess
import sys

import pytest

from support.crew import FAKE, fake, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These launchers are Linux's.")

BWRAP = ["bwrap", "--dev-bind", "/", "/", "--new-session"]
LAUNCHERS = {
    "setsid": ["setsid", "--wait"],
    "no_exec": ["sh", "-c", 'echo Starting; setsid --wait "$@"; echo Done', "sh"],
    "own_terminal": ["bash", "-c", 'exec script -qec "${*@Q}" /dev/null', "bash"],
    "own_pids": [*BWRAP, "--unshare-pid"],
}


def test_hooks_from_under_a_launcher_are_the_agents_and_a_nested_engines_are_not(crew):
    can_sandbox = shutil.which("bwrap") and not subprocess.run([*LAUNCHERS["own_pids"], "true"]).returncode
    launchers = {name: words for name, words in LAUNCHERS.items() if can_sandbox or words[0] != "bwrap"}
    # The first hook comes only after the wake line, as Codex's does.
    entry = {"checks_in": "first_prompt", "env": {"SHELL": "/bin/bash"}}
    crew.up({name: fake("--first-prompt", command=[*words, *FAKE], **entry) for name, words in launchers.items()})
    for name in launchers:
        crew.order(name, "nested")  # It must not be taken for the engine merely because it reports first.
        assert crew.inspection(name).evidence.hooks == 0, name
    for number in [crew.send(name, "Hello.") for name in launchers]:
        crew.delivered(number)
    for name in launchers:
        crew.reaches(name, sight="in_sight", activity="idle")
        before = crew.inspection(name)
        crew.order(name, "nested")
        assert crew.inspection(name).evidence.hooks == before.evidence.hooks, name
        crew.order(name, "clear")
        assert crew.inspection(name).conversation != before.conversation, name
    # The fake engine's transcript is found by the pid that inview started, so under a launcher it has no witness.
    assert {card["kind"] for card in crew.cards()} <= {"degraded"}


def test_a_tool_with_a_terminal_of_its_own_does_not_stand_in_for_an_engine_whose_hooks_are_dead(crew):
    tool = shlex.join(["script", "-qec", shlex.join([*FAKE, "--once"]), "/dev/null"])
    engine = f"echo ready; read line; {tool}; touch ran; exec sleep 60"
    crew.up({"kelly": {"command": ["sh", "-c", engine], "bridge": "hooks"}})
    until(lambda: "ready" in crew.inspection("kelly").screen)
    crew.keyboard("kelly").press(b"\r")
    until((crew.folder / "ran").exists)
    assert crew.inspection("kelly").evidence.hooks == 0
