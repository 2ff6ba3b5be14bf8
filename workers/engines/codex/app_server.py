"""Asks a short-lived `codex app-server` which hooks and settings Codex would run with."""

import contextlib
import json
import re
import subprocess
import tempfile
import time
from typing import Any, NamedTuple

from ....config.errors import UserError
from ..common.programs import helper
from ..decoding import Payload, decode, decode_json
from ..facts import Json, Setup
from .arguments import working_folder
from .settings import Layer, OwnersSettings, helper_command, read_profile

ANSWER_TIMEOUT = 20.0
_EXIT_TIMEOUT = 3.0
_WAITS_FOR_DATABASE = (0.5, 2.0)

_LOG_LINE = re.compile(r"^(WARNING:|(\x1b\[\d+m)?\d{4}-\d\d-\d\dT).*\n?", re.MULTILINE)
_ERROR_LINE = re.compile(r"^error\b", re.MULTILINE | re.IGNORECASE)
# Codex shows a setting's value in quotes, and a file's line after a `|`. An option's name in quotes is harmless.
_START_OF_QUOTE = re.compile(r"""["`|]|(?<!\w)'(?!--[\w-]+')""")
_SETTING_NAME = re.compile(r"^in `[\w.-]+`$", re.MULTILINE)


class Answers(NamedTuple):
    hooks: list[Json]  # every hook that Codex would run in the agent's folder
    settings: OwnersSettings


class _Error(Payload, frozen=True):
    message: str = ""


class _Reply(Payload, frozen=True):
    id: str | int | None = None  # A notification has none.
    result: Any = None
    error: _Error | None = None


class _FolderHooks(Payload, frozen=True):
    hooks: list[Json]


class _HookList(Payload, frozen=True):
    data: list[_FolderHooks]


class _Config(Payload, frozen=True):
    config: Json
    layers: tuple[Layer, ...] = ()


def ask(setup: Setup, flags: list[str]) -> Answers:
    """Raises UserError, OSError or ValueError if the server refuses, hangs or cannot be understood."""
    cwd = str(working_folder(setup.agent))
    requests = {"hooks/list": {"cwds": [cwd]}, "config/read": {"cwd": cwd, "includeLayers": True}}
    results = _exchange_when_free(setup, flags, requests)
    folders = decode(results["hooks/list"], _HookList, setup.report).data
    read = decode(results["config/read"], _Config, setup.report)
    settings = OwnersSettings(read.config, read.layers, read_profile(setup))
    return Answers([hook for folder in folders for hook in folder.hooks], settings)


def _exchange_when_free(setup: Setup, flags: list[str], requests: dict[str, Json]) -> Json:
    """Of two that start together and both have to set up Codex's database, one can fail."""
    for wait in _WAITS_FOR_DATABASE:
        try:
            return _exchange(setup, flags, requests)
        except UserError as error:
            if "state runtime" not in str(error):
                raise
        time.sleep(wait)
    return _exchange(setup, flags, requests)


def _exchange(setup: Setup, flags: list[str], requests: dict[str, Json]) -> Json:
    """The result of each request, by its method."""
    argv = [*helper_command(setup.agent), *flags, "app-server"]
    with tempfile.TemporaryFile() as stderr:
        try:
            with helper(argv, setup.env, setup.agent.cwd, ANSWER_TIMEOUT, stderr) as server:
                try:
                    _send(server, requests)
                    results = _receive(server, requests, setup)
                finally:
                    _let_exit(server)
        except TimeoutError:
            raise UserError(f"its app server did not answer within {ANSWER_TIMEOUT:g} s") from None
        if results is None:
            stderr.seek(0)
            said = _without_quotations(stderr.read().decode(errors="replace"))
            raise UserError(said or "its app server did not answer")
    return results


def _send(server: subprocess.Popen[bytes], requests: dict[str, Json]) -> None:
    assert server.stdin
    messages = [
        {"id": "hello", "method": "initialize", "params": {"clientInfo": {"name": "inview", "version": "1"}}},
        {"method": "initialized"},
        *({"id": method, "method": method, "params": params} for method, params in requests.items()),
    ]
    # The input stays open, because the server exits at its end even with requests pending.
    with contextlib.suppress(BrokenPipeError):
        server.stdin.write("".join(json.dumps(message) + "\n" for message in messages).encode())


def _receive(server: subprocess.Popen[bytes], requests: dict[str, Json], setup: Setup) -> Json | None:
    """None means that the server ended before it had answered them all."""
    assert server.stdout
    results: Json = {}
    for line in server.stdout:
        if not line.startswith(b"{"):
            continue
        reply = decode(decode_json(line), _Reply, setup.report)
        if reply.error:
            raise UserError(_without_quotations(reply.error.message) or "its app server refused a request")
        if isinstance(reply.id, str) and reply.id in requests:
            results[reply.id] = reply.result
        if len(results) == len(requests):
            return results
    return None


def _let_exit(server: subprocess.Popen[bytes]) -> None:
    """The server writes in the owner's Codex home, so it gets a moment to finish before its group is killed."""
    assert server.stdin
    server.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(_EXIT_TIMEOUT)


def _without_quotations(said: str) -> str:
    """The first line of Codex's error, cut where it starts to quote. What it quotes from settings may be a key."""
    said = _LOG_LINE.sub("", said).strip()
    if error := _ERROR_LINE.search(said):
        said = said[error.start() :]
    line = said.partition("\n")[0]
    if quote := _START_OF_QUOTE.search(line):
        line = line[: quote.start()] + "…"
    setting = _SETTING_NAME.search(said)
    return f"{line} ({setting[0]})" if setting else line
