"""Looks for why hooks have stopped. It runs programs and reads files, so it works in threads."""

import logging
import os
import re
import shutil
import subprocess
import threading

from ...config.text import count, one_line
from ...supervisor.bus.messages import Cause
from ..engines.base import Engine
from ..state.saved import SavedState

REFRESH = 20.0

log = logging.getLogger(__name__)


def _run(argv: list[str], env: dict[str, str], cwd: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, env=env, cwd=cwd, input="{}", capture_output=True, text=True, errors="replace", timeout=60, check=False
    )


def installed_version(engine: Engine, known: tuple[str, str] | None = None) -> tuple[str, str] | None:
    """The executable's fingerprint and its version. Asking can take seconds, so an unchanged one is not asked."""
    agent, env = engine.setup.agent, engine.setup.env
    if not engine.version_args or not (program := shutil.which(agent.command[0], path=env.get("PATH"))):
        return None
    try:
        status = os.stat(program)
        fingerprint = f"{os.path.realpath(program)}:{status.st_size}:{status.st_ctime_ns}"
        if known and known[0] == fingerprint:
            return known
        said = _run([*agent.command, *engine.version_args], env, agent.cwd).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return (fingerprint, match[0]) if (match := re.search(r"\d+\.\d+[\w.+-]*", said)) else None


class CauseFinder:
    def __init__(self, engine: Engine, memory: SavedState, socket_path: str) -> None:
        self._engine, self._memory, self._socket_path = engine, memory, socket_path
        self._version: str | None = None
        self._found: tuple[Cause, ...] = ()
        self._searched_at: float | None = None

    def learn_version(self) -> None:
        def ask() -> None:
            if found := installed_version(self._engine, self._memory.version):
                self._memory.version, self._version = found, found[1]

        if self._engine.version_args:
            threading.Thread(target=ask, daemon=True).start()

    def hooks_work(self, proven: bool) -> None:
        """`proven`: through a turn, and not only at the start."""
        if proven and self._version:
            self._memory.good_version = self._version
        self._found, self._searched_at = (), None

    def causes(self, now: float, bad_secrets: int, unreadable: str | None) -> tuple[Cause, ...]:
        """What is known so far. Starts a search if the last is old."""
        if self._searched_at is None or now - self._searched_at >= REFRESH:
            self._searched_at = now
            threading.Thread(target=self._search, daemon=True).start()
        causes = list(self._found)
        if self._version and (good := self._memory.good_version) not in (None, self._version):
            product = self._engine.product
            remedy = (
                f"If `inview doctor` shows that its hooks do not work, go back to {product} {good} or upgrade inview."
            )
            causes.append(
                Cause(f"{product} changed from {good} to {self._version} since its hooks last worked.", remedy)
            )
        if bad_secrets:
            causes.append(Cause(f"{count(bad_secrets, 'hook')} came with a wrong or old secret."))
        if unreadable:
            remedy = "The engine must send the JSON that inview's page on engines describes."
            causes.append(Cause(f"Its hooks arrive, but inview cannot read them: {one_line(unreadable)}.", remedy))
        return tuple(causes)

    def _search(self) -> None:
        if proxy := self._engine.setup.agent.proxy:  # What stops hooks is no matter to it.
            heard = f"inview hears only the model requests that are sent to the address it put in {proxy.variable}"
            self._found = (Cause(heard + ", and that offer the model tools (see `proxy.tools`)" * proxy.tools + "."),)
            return
        found = []
        if not os.path.exists(self._socket_path):
            found.append(Cause(f"inview's own socket, {self._socket_path}, is gone."))
        if problem := self._shim_problem():
            found.append(Cause(f"inview's hook program cannot run: {one_line(problem)}."))
        try:
            found += self._engine.causes()
        except Exception:  # The owner's settings may be in any state.
            log.exception("The engine's settings could not be read")
        self._found = tuple(found)

    def _shim_problem(self) -> str | None:
        *program, _, _ = self._engine.setup.hook
        try:
            result = _run([*program, os.devnull, os.devnull], {})
        except (OSError, subprocess.SubprocessError) as error:
            return str(error)
        return (result.stderr.strip().splitlines() or ["it failed"])[-1] if result.returncode else None
