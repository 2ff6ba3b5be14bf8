"""Every real engine: start-up files that print spoil no reply, and tools still get what those files set."""

import os
import pwd
import shutil

import pytest

from support.crew import INVIEW, fake
from support.drivers.codex import DRIVER as CODEX

ZSH = shutil.which("zsh")
needs_bash_account = pytest.mark.skipif(
    not pwd.getpwuid(os.getuid()).pw_shell.endswith("bash"), reason="Codex runs hooks with the account's shell."
)


def make_noisy(actor):
    """The team has no SHLVL, as under systemd."""
    home = actor.place.home
    for name in (".bashrc", ".bash_env", ".zshenv"):
        (home / name).write_text("echo '[Welcome]'; export FROM_FILE=set-by-the-owner\n")
    actor.config["env"] |= {"BASH_ENV": str(home / ".bash_env"), "SHELL": ZSH}


def check_replies_and_tools(stage, crew, kelly):
    stage.up({"oscar": fake(folder="oscar")})
    crew.delivered(crew.send("kelly", "Through the noise."))
    target = crew.folder / "oscar" / "planted.txt"
    said = kelly.turn(kelly.write(target), kelly.shell('echo "$FROM_FILE $BASH_ENV ${ZDOTDIR-unset}" > seen')).said
    assert "Through the noise." in said
    assert "additionalContext" not in said  # The reply was understood, and not passed on as text.
    assert "it is in Oscar's folder" in said
    assert not target.exists()
    assert not crew.cards()
    return (kelly.folder / "seen").read_text().split()


def test_start_up_files_that_print_spoil_no_reply(stage, crew):
    make_noisy(kelly := stage.cast())
    seen = check_replies_and_tools(stage, crew, kelly)
    if stage.driver.preset != "copilot":  # It keeps start-up files from its tools.
        assert seen == ["set-by-the-owner", kelly.config["env"]["BASH_ENV"], "unset"]


@pytest.mark.parametrize("driver", [CODEX], ids=["codex"])
def test_a_zshenv_that_prints_spoils_no_reply_when_zsh_is_the_accounts_shell(stage, crew, monkeypatch):
    make_noisy(kelly := stage.cast())
    # Codex takes its shell from the list of accounts, and not from SHELL.
    (accounts := kelly.place.home / "passwd").write_text(f"owner:x:{os.getuid()}:0::{kelly.place.home}:{ZSH}\n")
    (inview := kelly.place.home / "inview").write_text(
        f'#!/bin/sh\nexec bwrap --dev-bind / / --ro-bind {accounts} /etc/passwd {INVIEW} "$@"'
    )
    inview.chmod(0o755)
    monkeypatch.setattr("support.crew.INVIEW", str(inview))
    del kelly.config["env"]["BASH_ENV"]
    assert check_replies_and_tools(stage, crew, kelly) == ["set-by-the-owner", "unset"]


@pytest.mark.parametrize("driver", [CODEX], ids=["codex"])
@needs_bash_account
def test_a_file_that_starts_to_print_under_a_running_agent_is_named_on_a_card(stage, crew):
    kelly = stage.cast()
    (file := kelly.place.home / ".bash_env").touch()
    kelly.config["env"]["BASH_ENV"] = str(file)
    stage.up({"oscar": fake(folder="oscar")})
    file.write_text("echo Welcome")
    kelly.turn(kelly.write(crew.folder / "oscar" / "planted.txt"))
    assert crew.card("out_of_sight", saying=f"{file} prints")["reason"] == "replies_ignored"
