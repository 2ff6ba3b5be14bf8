"""Runs an engine's program as a short-lived helper, such as to ask its version."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from ..facts import Setup

VERSION_TIMEOUT = 30.0


@contextlib.contextmanager
def helper(
    argv: Sequence[str], env: dict[str, str], cwd: str | None, timeout: float, stderr: IO[bytes] | int = subprocess.PIPE
) -> Iterator[subprocess.Popen[bytes]]:
    """A process with pipes. Its whole group is killed on leaving, or at the timeout, which then raises TimeoutError.

    Launchers such as npm's start the real program as a child, which would otherwise live on and hold the pipes open.
    """
    pipe, timed_out = subprocess.PIPE, threading.Event()
    with subprocess.Popen(
        argv, 0, stdin=pipe, stdout=pipe, stderr=stderr, env=env, cwd=cwd, start_new_session=True
    ) as process:

        def kill_group() -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(timeout, lambda: (timed_out.set(), kill_group()))
        timer.daemon = True
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            kill_group()
            if timed_out.is_set():
                raise TimeoutError(f"{os.path.basename(argv[0])} did not answer within {timeout:g} s")


def run_helper(
    argv: Sequence[str], env: dict[str, str], cwd: str | None, timeout: float, stdin: bytes = b""
) -> subprocess.CompletedProcess[str]:
    """Raises OSError if it cannot be started, or does not finish in time."""
    with helper(argv, env, cwd, timeout) as process:
        stdout, stderr = (output.decode(errors="replace") for output in process.communicate(stdin))
    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)


class Installed(NamedTuple):
    fingerprint: str  # of the executable
    version: str


def installed_version(setup: Setup, args: Sequence[str], home_variable: str | None = None) -> Installed | None:
    """None if it cannot be told. Asking can take seconds. `home_variable` is given a folder to throw away."""
    agent = setup.agent
    if not args or not (fingerprint := fingerprint_of(agent.command, setup.env.get("PATH"), agent.cwd)):
        return None
    try:
        with contextlib.ExitStack() as stack:
            env = dict(setup.env)
            if home_variable:
                env[home_variable] = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            said = run_helper([*agent.command, *args], env, agent.cwd, VERSION_TIMEOUT).stdout
    except OSError:
        return None
    match = re.search(r"\d+\.\d+[\w.+-]*", said)
    return Installed(fingerprint, match[0]) if match else None


def fingerprint_of(command: Sequence[str], path: str | None, cwd: str) -> str | None:
    """It changes when a program in the command is replaced. Under a launcher, the engine is not the first word."""
    if not (program := shutil.which(command[0], path=path)):
        return None
    others = (shutil.which(word, path=path) or os.path.join(cwd, word) for word in command[1:])
    try:
        statuses = {os.path.realpath(file): os.stat(file) for file in (program, *filter(os.path.isfile, others))}
    except OSError:
        return None
    return " ".join(f"{file}:{status.st_size}:{status.st_ctime_ns}" for file, status in statuses.items())


def is_older(version: str, oldest: str) -> bool:
    """Compares the leading numbers, so a preview counts as its release. A version with no numbers is not older."""
    found, wanted = _numbers(version), _numbers(oldest)
    return bool(found) and found + (0,) * len(wanted) < wanted


def _numbers(version: str) -> tuple[int, ...]:
    match = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()
