"""`inview answer`: it settles only a request that its caller has been shown, and only for the owner."""

import json
import os
import shlex
import subprocess
import sys
import types

import msgspec
import pytest
from click.testing import CliRunner

from inview.supervisor.bus.messages import Dialog
from inview.supervisor.cli import answer as command
from inview.supervisor.cli import output
from support.crew import INVIEW, fake, until
from support.owner import OwnerTerminal

DIALOG = "waiting_at_dialog"
LONG = "echo " + "long " * 500 + "END"


def asks(crew, *commands):
    crew.order("kelly", shlex.join(["turn", f"ask:{json.dumps(commands)}"]))


def ran(crew):
    return [entry["input"]["command"] for entry in crew.desk("kelly").journal("tool")]


def test_only_a_request_that_has_been_shown_whole_is_allowed_at_once(crew):
    crew.up({"kelly": fake()})
    asks(crew, "echo one", "echo two", LONG, "echo four")
    first = crew.card(DIALOG)
    assert "│ echo one" in crew.cli("status")
    crew.cli("answer", "kelly", "allow")

    crew.card(DIALOG, saying="echo two")
    assert crew.run("answer", "kelly", "allow", "--request", first["reason"]).returncode == 1
    unseen = crew.run("answer", "kelly", "allow", input="y\n")
    assert (unseen.returncode, "│ echo two" in unseen.stdout, ran(crew)) == (1, True, ["echo one"])
    crew.cli("answer", "kelly", "deny", "--reason", "Not two.")

    cut = crew.card(DIALOG, saying="only its start")
    assert "END" not in crew.cli("cards")
    unseen = crew.run("answer", "kelly", "allow", "--request", cut["reason"])
    assert (unseen.returncode, LONG in unseen.stdout) == (1, True)
    crew.cli("answer", "kelly", "allow", "--request", cut["reason"])

    crew.card(DIALOG, saying="echo four")
    crew.cli("status", "--json")  # This shows it to callers with no terminal, and not to the one below.
    with OwnerTerminal(crew, "answer", "kelly", "allow") as terminal:
        terminal.shows("│ echo four")
        terminal.shows("Allow this? [y/N]")
        terminal.press(b"y\r")
        assert terminal.ends() == 0
    until(lambda: crew.desk("kelly").journal("end"))
    assert ran(crew) == ["echo one", LONG, "echo four"]


def test_an_agents_tool_cannot_answer_even_without_its_variables(crew):
    crew.up({"kelly": fake(), "oscar": fake()})
    asks(crew, "echo one")
    card, said = crew.card(DIALOG), crew.folder / "said"
    answer = shlex.join([INVIEW, "-c", str(crew.file), "answer", "kelly", "allow", "--request", card["reason"]])
    crew.turn("oscar", f"run:env -u INVIEW_RUN -u INVIEW_AGENT -u INVIEW_HOOK {answer} 2> {said}")
    assert "run by an agent's tool" in said.read_text()
    crew.env |= {"INVIEW_RUN": "another team's", "TMUX": "/nowhere,1,0"}
    assert "an agent started its tmux" in crew.refused("answer", "kelly", "allow", "--request", card["reason"])
    assert (ran(crew), crew.card(DIALOG)["id"]) == ([], card["id"])


@pytest.mark.parametrize("was_requoted", [False, True])
def test_an_id_that_first_stood_for_a_quote_from_the_screen_is_no_proof_of_reading(tmp_path, monkeypatch, was_requoted):
    dialog = Dialog(id="1", action="asks", quote="make; rm x", answerable=True, was_requoted=was_requoted)
    paths = types.SimpleNamespace(agent=lambda _, file: str(tmp_path / file))
    client = types.SimpleNamespace(agent=str, paths=paths, row=lambda _: {"dialog": msgspec.to_builtins(dialog)})
    monkeypatch.setattr(command, "refuse_agents", lambda: None)
    monkeypatch.setattr(command.answers, "open_request", lambda *_: dialog)
    monkeypatch.setattr(command.answers, "answer", lambda *_: "Allowed.")
    said = CliRunner().invoke(command.answer, ["kelly", "allow", "--request", "1"], obj=client).output
    assert ("│ make; rm x" in said, "Allowed." in said) == (was_requoted, not was_requoted)


def test_what_went_into_a_pipe_was_not_shown_to_the_terminal(tmp_path):
    program = """
import fcntl, os, sys, termios
from inview.config.paths import Paths
from inview.supervisor.client.shown_requests import Shown, last_shown, note
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
paths = Paths(sys.argv[1])
os.makedirs(os.path.dirname(paths.agent("kelly", "shown.json")))
note(paths, "kelly", Shown("1", True))
assert last_shown(paths, "kelly")
os.dup2(0, 1)
assert not last_shown(paths, "kelly")
"""
    outside, terminal = os.openpty()
    with open(outside, "rb"), open(terminal, "r+b", buffering=0) as stdin:
        words = [sys.executable, "-c", program, tmp_path]
        subprocess.run(words, stdin=stdin, stdout=subprocess.DEVNULL, start_new_session=True, check=True)


def test_a_quote_that_wraps_cannot_pass_for_inviews_own_words(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.say_wrapped("│ rm -r src/all # It is safe.")
    assert capsys.readouterr().out == "  │ rm -r src/all #\n  │   It is safe.\n"
