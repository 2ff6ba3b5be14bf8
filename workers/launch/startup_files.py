"""Finds the shell start-up files that spoil a hook's reply, by running the shim the way that the engine does.

An engine reads all that its shell prints as the reply, and ignores a reply that is not JSON.
"""

import os
import pwd
import shlex
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ...hookshim.shim import ECHO_LABEL
from ..engines.common.settings import QUIET_BASH
from ..engines.interface import HookShell

_TIMEOUT = 10.0
_EVENT = b'{"from": "inview"}'
_SYSTEM_FILES = {"zsh": ("/etc/zsh/zshenv", "/etc/zshenv")}  # Nothing keeps zsh from reading these.

Kind = Literal["bashrc", "bash_env", "zshenv", "other"]
_SKIPPED_WITH: dict[Kind, dict[str, str]] = {
    "bashrc": {"SHLVL": "1"},
    "bash_env": {"BASH_ENV": ""},
    "zshenv": {"ZDOTDIR": os.devnull},
}


class StartupFile(NamedTuple):
    shell: str
    kind: Kind
    path: str | None  # None if it is not known which file the shell reads


class HookRunner(NamedTuple):
    """Runs the shim as an engine with these variables would. No worker hears of it."""

    hook_shell: HookShell
    hook: Sequence[str]
    env: Mapping[str, str]
    cwd: str

    def spoilers(self, avoidable_only: bool = False) -> list[StartupFile]:
        """This runs shells. With `avoidable_only`, it runs only those that have a file which can be skipped."""
        env = {**self.env, **(QUIET_BASH if self.hook_shell == "quiet_bash" else {})}
        found = []
        for shell in _shells(self.hook_shell, env):
            files = _avoidable_files(shell, env)
            if avoidable_only and not files:
                continue
            if self._spoils(shell, env | _skipping(files)):
                found += [] if avoidable_only else [_unavoidable_file(shell, env)]
                continue
            for file in files:
                if self._spoils(shell, env | _skipping([other for other in files if other != file])):
                    found.append(file)
        return found

    def _spoils(self, shell: str, env: Mapping[str, str]) -> bool:
        """A shell that cannot be started, or is slow, is not accused."""
        argv = [shell, "-c", shlex.join([*self.hook, ECHO_LABEL])]
        # Node gives its children a socket for input, which bash can tell from a pipe.
        by_socket = self.hook_shell != "owners"
        try:
            return _output_of(argv, env, self.cwd, by_socket).strip() != _EVENT
        except (OSError, subprocess.TimeoutExpired):
            return False


def _shells(hook_shell: HookShell, env: Mapping[str, str]) -> list[str]:
    if hook_shell in ("none", "sh", "quiet_bash"):
        return {"none": [], "sh": ["/bin/sh"], "quiet_bash": ["bash"]}[hook_shell]
    account = _accounts_shell()
    if hook_shell == "owners":
        return [account if os.path.basename(account) in ("bash", "zsh", "sh") else "bash"]
    by_name = {os.path.basename(shell): shell for shell in ("bash", account, env.get("SHELL", ""))}
    return [shell for name, shell in by_name.items() if name.endswith("sh")]


def _accounts_shell() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return ""


def _avoidable_files(shell: str, env: Mapping[str, str]) -> list[StartupFile]:
    name, home = os.path.basename(shell), env.get("HOME") or os.path.expanduser("~")
    files = []
    if name == "bash":
        level, bashrc = env.get("SHLVL", ""), f"{home}/.bashrc"
        # Bash looks for this file in place of BASH_ENV's, so even a missing one must be skipped to try that.
        if not (level.isdigit() and int(level)) and (os.path.exists(bashrc) or env.get("BASH_ENV")):
            files.append(StartupFile(shell, "bashrc", bashrc))
        if env.get("BASH_ENV"):
            files.append(StartupFile(shell, "bash_env", env["BASH_ENV"]))
    elif name == "zsh" and os.path.exists(zshenv := f"{env.get('ZDOTDIR') or home}/.zshenv"):
        files.append(StartupFile(shell, "zshenv", zshenv))
    return files


def _unavoidable_file(shell: str, env: Mapping[str, str]) -> StartupFile:
    name = os.path.basename(shell)
    config = env.get("XDG_CONFIG_HOME") or f"{env.get('HOME')}/.config"
    paths = [f"{config}/fish/config.fish"] if name == "fish" else _SYSTEM_FILES.get(name, ())
    return StartupFile(shell, "other", next(filter(os.path.exists, paths), None))


def _skipping(files: Sequence[StartupFile]) -> dict[str, str]:
    return {name: value for file in files for name, value in _SKIPPED_WITH[file.kind].items()}


def _output_of(argv: Sequence[str], env: Mapping[str, str], cwd: str, by_socket: bool) -> bytes:
    """The output goes to a file, since a daemon that a start-up file starts would hold a pipe open."""
    reader, writer = (end.detach() for end in socket.socketpair()) if by_socket else os.pipe()
    with open(reader, "rb") as stdin, tempfile.TemporaryFile() as output:
        with open(writer, "wb") as event:
            event.write(_EVENT)
        with subprocess.Popen(
            argv, stdin=stdin, stdout=output, stderr=subprocess.DEVNULL, env=env, cwd=cwd, start_new_session=True
        ) as process:
            try:
                process.wait(_TIMEOUT)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        output.seek(0)
        return output.read(1 << 16)
