"""Output that cannot be written is an error in plain words, and marks no mail as read."""

import contextlib
import os
import subprocess

import pytest

from support.crew import INVIEW, fake
from support.router import InMemoryRouter


@pytest.fixture
def run(crew):
    """Runs a command with a shell's redirection, for a team that is down and has one unread message."""
    crew.write({"kelly": fake()})
    crew.state.mkdir()
    with contextlib.closing(InMemoryRouter("kelly", path=crew.client.paths.mail_db)) as router:
        router.send("owner", "Which 鍵?", sender="kelly")

    def run(line, **env):
        command = ["sh", "-c", f'"$@" {line}', "sh", INVIEW, "-c", crew.file]
        return subprocess.run(command, env=crew.env | env, capture_output=True, text=True)

    return run


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="This system has no device that is always full.")
@pytest.mark.parametrize("command", ["inbox", "--help"])
def test_a_full_disk_is_named(crew, run, command):
    result = run(f"{command} >/dev/full")
    assert (result.returncode, result.stderr) == (1, "Error: A write failed: No space left on device.\n")
    assert crew.client.inbox(unread_only=True)


def test_mail_stays_unread_with_standard_output_closed(crew, run):
    result = run("inbox >&-")
    assert (result.returncode, "closed" in result.stderr) == (1, True)
    assert crew.client.inbox(unread_only=True)


def test_what_the_terminal_cannot_encode_is_spelled_out(run):
    assert "Which \\u9375?" in run("inbox --keep-unread", PYTHONIOENCODING="latin-1").stdout
