"""Looks things up in the files in which Codex keeps its conversations and worktrees."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path

from ....config.git_repository import find_repository
from ..common.settings import read_json
from ..decoding import decode, decode_json
from ..facts import Setup
from . import records
from .settings import codex_home


def find_rollout(setup: Setup, conversation: str) -> Path | None:
    """Before its first turn a conversation has none."""
    return next(codex_home(setup).glob(f"sessions/*/*/*/rollout-*-{glob.escape(conversation)}.jsonl*"), None)


def past_settings(setup: Setup, rollout: Path) -> Iterator[records.TurnContext]:
    """Each turn's settings, and each change that the owner made between turns, oldest first."""
    with contextlib.suppress(OSError), rollout.open("rb") as file:
        for line in file:
            is_turn = b'"turn_context"' in line[:200]
            if is_turn or b'"thread_settings_applied"' in line[:200]:
                with contextlib.suppress(ValueError):  # A killed Codex can leave half a line.
                    body = decode(decode_json(line), records.Line, setup.report).payload
                    yield decode(body if is_turn else body.get("thread_settings"), records.TurnContext, setup.report)


def worktree_of(thread: str, original: Path) -> str | None:
    """The copy of a folder in the worktree that Codex made for a thread."""
    if not (repository := find_repository(original)):
        return None
    for note in repository.shared_folder.glob("worktrees/*/codex-thread.json"):
        if read_json(note).get("ownerThreadId") == thread:
            top = (note.parent / note.with_name("gitdir").read_text().strip()).parent
            return str(top / original.relative_to(repository.work_tree))
    return None
