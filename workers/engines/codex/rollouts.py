"""Looks things up in the files in which Codex keeps its conversations and worktrees."""

import contextlib
import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ....config.git_repository import find_repository
from ..common.settings import read_json
from ..decoding import decode, decode_json
from ..facts import Setup
from . import records
from .settings import codex_home

_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 16, 1 << 23


def find_rollout(setup: Setup, conversation: str) -> Path | None:
    """Before its first turn a conversation has none."""
    return next(codex_home(setup).glob(f"sessions/*/*/*/rollout-*-{glob.escape(conversation)}.jsonl*"), None)


def past_settings(setup: Setup, rollout: Path) -> Iterator[records.TurnContext]:
    """Each turn's settings, and each change that the owner made between turns, oldest first."""
    with contextlib.suppress(OSError), rollout.open("rb") as file:
        for line in file:
            if settings := _settings_in(setup, line):
                yield settings


def current_settings(setup: Setup, rollout: Path) -> list[records.TurnContext]:
    """The last turn's settings, and each change since, newest first. There are none if that turn cannot be found."""
    found = []
    with contextlib.suppress(OSError), rollout.open("rb") as file:
        for line in _lines_from_the_end(file):
            if settings := _settings_in(setup, line):
                found.append(settings)
                if _is_turn(line):
                    return found
    return []


def _is_turn(line: bytes) -> bool:
    return b'"turn_context"' in line[:200]


def _settings_in(setup: Setup, line: bytes) -> records.TurnContext | None:
    if _is_turn(line) or b'"thread_settings_applied"' in line[:200]:
        with contextlib.suppress(ValueError):  # A killed Codex can leave half a line.
            body = decode(decode_json(line), records.Line, setup.report).payload
            return decode(body if _is_turn(line) else body.get("thread_settings"), records.TurnContext, setup.report)
    return None


def _lines_from_the_end(file: BinaryIO) -> Iterator[bytes]:
    end, size, partial = file.seek(0, os.SEEK_END), _FIRST_BLOCK, b""
    while end:
        start = file.seek(max(end - size, 0))
        partial, *lines = (file.read(end - start) + partial).split(b"\n")
        yield from reversed(lines)
        end, size = start, min(2 * size, _LARGEST_BLOCK)
    yield partial


def worktree_of(thread: str, original: Path) -> str | None:
    """The copy of a folder in the worktree that Codex made for a thread."""
    if not (repository := find_repository(original)):
        return None
    for note in repository.shared_folder.glob("worktrees/*/codex-thread.json"):
        if read_json(note).get("ownerThreadId") == thread:
            top = (note.parent / note.with_name("gitdir").read_text().strip()).parent
            return str(top / original.relative_to(repository.work_tree))
    return None
