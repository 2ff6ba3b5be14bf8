"""Free text is taken as it was typed, or refused."""

import shlex

import pytest
from click.testing import CliRunner

from inview.supervisor.bus import messages as m
from inview.supervisor.cli import main
from inview.supervisor.client import actions
from inview.supervisor.client.client import Client


@pytest.fixture
def run(monkeypatch):
    """Gives a command's result, and what it asked of the router."""
    asked = []

    def ask(_client, message):
        asked.append(message)
        return m.Accepted(1, "kelly", "queued", "") if isinstance(message, m.Send) else m.Done()

    monkeypatch.setattr(actions, "ask_router", ask)
    monkeypatch.setattr(Client, "names", lambda _: ["kelly"])
    return lambda line, **options: (CliRunner().invoke(main, shlex.split(line), **options), asked)


@pytest.mark.parametrize(
    ("line", "text", "to"),
    [
        ("send kelly then git checkout -- file", "then git checkout -- file", "kelly"),
        ("send kelly -n  -rf --force=1 -h - --json=1 --", "-n -rf --force=1 -h - --json=1 --", "kelly"),
        ("send kelly 'fix the --json flag' --json", "fix the --json flag", "kelly"),
        ("send --json kelly two words", "two words", "kelly"),
        ("send kelly -- --json and -- --help", "--json and -- --help", "kelly"),
        ("task add Check the invoices. --to kelly", "Check the invoices.", "kelly"),
        ("task add --to=kelly git checkout -- file", "git checkout -- file", "kelly"),
        ("task add mend --json", "mend --json", None),
        ("task done 1 used -v and -- too", "used -v and -- too", None),
    ],
)
def test_text_is_taken_as_typed(run, line, text, to):
    result, (asked,) = run(line)
    assert (result.exit_code, asked.text, asked.to) == (0, text, to)


@pytest.mark.parametrize(
    "line",
    [
        "send kelly fix the --json flag, then git checkout -- file",
        "send kelly add the flag --json",
        "send kelly --json is broken",
        "send kelly run ls --help",
        "task add rename --to kelly today",
        "task add --to kelly send it --to kelly",
        "task add rename the flag --to",
        "task done 1 see --help for more",
    ],
)
def test_a_word_that_may_be_an_option_is_refused(run, line):
    result, asked = run(line)
    assert (result.exit_code, asked) == (2, [])
    assert "in quotes" in result.stderr


@pytest.mark.parametrize("line", ["send kelly -", "task add -", "task done 1 -"])
def test_valid_text_that_is_too_large_is_called_too_large(run, line):
    result, asked = run(line, input=("漢" * 3_000_000).encode())
    assert (result.exit_code, asked) == (1, [])
    assert "too large" in result.stderr


def test_text_at_the_limit_is_taken_whole_without_its_byte_order_mark(run):
    text = "é" * (m.MAX_MAIL_BYTES // 2)
    assert run("send kelly -", input=text.encode("utf-8-sig"))[1][0].text == text
    assert run("send kelly -", input=f"{text}.".encode("utf-8-sig"))[0].exit_code == 1
