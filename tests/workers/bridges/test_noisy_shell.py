"""Start-up files that print, under the `$INVIEW_HOOK` contract and with real shells."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from inview.hookshim import shim
from inview.workers.launch.quiet_shell import owners_variables, quiet_variables, spoiled_replies
from inview.workers.launch.startup_files import HookRunner
from support.crew import until

ZSH = shutil.which("zsh")
needs_zsh = pytest.mark.skipif(not ZSH, reason="zsh is not installed.")
NOISE = "echo Welcome, made-up-secret; export FROM_FILE=yes\n"


def runner(tmp_path, file, text, hook_shell="unknown", **variables):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(text)
    (tmp_path / "sockets").mkdir()
    hook = (sys.executable, "-I", "-S", shim.__file__, str(tmp_path / "sockets/hooks"), str(tmp_path / "ticket"))
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    env |= {name: value.replace("TMP", str(tmp_path)) for name, value in variables.items()}
    return HookRunner(hook_shell, hook, env, str(tmp_path))


@pytest.mark.parametrize(
    ("shell", "file", "text", "variables"),
    [
        ("bash", ".bashrc", NOISE, {}),
        ("bash", "my env", NOISE, {"BASH_ENV": "TMP/my env", "SHLVL": "1"}),
        ("bash", "env", "read -r swallowed; export FROM_FILE=yes", {"BASH_ENV": "$HOME/env"}),
        ("bash", "env", NOISE, {"BASH_ENV": "~/env"}),
        pytest.param(ZSH, ".zshenv", NOISE, {"SHELL": ZSH}, marks=needs_zsh),
        pytest.param(ZSH, "zsh/.zshenv", NOISE, {"SHELL": ZSH, "ZDOTDIR": "TMP/zsh"}, marks=needs_zsh),
    ],
)
def test_a_file_that_prints_is_named_and_kept_from_the_hook_but_not_from_tools(tmp_path, shell, file, text, variables):
    noisy = runner(tmp_path, file, text, **variables)
    (cause,) = spoiled_replies(noisy)
    assert f"/{file} prints" in cause.finding
    assert "made-up-secret" not in cause.finding
    quiet = noisy._replace(env=noisy.env | quiet_variables(noisy))
    assert not spoiled_replies(quiet)

    def tools_variables(env):
        command = [shell, "-c", "env | grep -v SHLVL | sort"]
        return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout

    assert tools_variables(quiet.env) == tools_variables(noisy.env)
    assert owners_variables(quiet.env) | {"SHLVL": ""} == noisy.env | {"SHLVL": ""}


def test_with_quiet_files_nothing_is_changed(tmp_path):
    quiet = runner(tmp_path, ".bashrc", "echo To stderr >&2", BASH_ENV="TMP/.bashrc")
    assert (quiet_variables(quiet), spoiled_replies(quiet)) == ({}, [])


def test_a_shell_that_always_prints_is_named(tmp_path):
    noisy = runner(tmp_path, "fish", '#!/bin/sh\necho Welcome; exec sh "$@"', SHELL="TMP/fish", XDG_CONFIG_HOME="TMP/c")
    (tmp_path / "fish").chmod(0o755)
    (tmp_path / "c/fish").mkdir(parents=True)
    (tmp_path / "c/fish/config.fish").touch()
    (cause,) = spoiled_replies(noisy)
    assert "/c/fish/config.fish" in cause.finding
    assert not spoiled_replies(noisy._replace(hook_shell="owners"))  # Codex does not use fish.


def test_an_engine_that_runs_the_hook_with_bash_gets_a_clean_reply(crew):
    (crew.folder / "env").write_text(NOISE)
    event = shlex.quote('{"hook_event_name": "SessionStart"}')
    (crew.folder / "engine").write_text(f'echo {event} | bash -c "$INVIEW_HOOK" > new; mv new reply; exec sleep 60')
    crew.up({"kelly": {"command": ["bash", "engine"], "bridge": "hooks", "env": {"BASH_ENV": f"{crew.folder}/env"}}})
    until((crew.folder / "reply").exists)
    assert (crew.folder / "reply").read_text().startswith('{"hookSpecificOutput"')
