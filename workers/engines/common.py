"""What several engines do alike: arguments, settings files, transcripts and patches."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from ...config.errors import UserError
from .base import Json

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)", re.MULTILINE)


def without_options(
    args: Sequence[str], options: Sequence[str], flags: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """The arguments with these options and flags taken out, and the values that the options had."""
    rest: list[str] = []
    values: list[str] = []
    words = list(args)
    while words and words[0] != "--":
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if name not in options:
            rest += [] if word in flags else [word]
        elif equals:
            values.append(value)
        elif words and not words[0].startswith("-"):
            values.append(words.pop(0))
    return rest + words, values


def merged_settings(under: Any, over: Any) -> Any:
    """Settings combined as engines combine their own: lists are joined, and `over` wins a conflict."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merged_settings(under.get(key), value) for key, value in over.items()}
    return under + over if isinstance(under, list) and isinstance(over, list) else over


def rule_path(path: Path) -> str:
    """An absolute path in a permission rule, which is a gitignore pattern after two slashes."""
    return "/" + re.sub(r"([\\*?\[\]()])", r"\\\1", str(path))


def read_json(file: Path) -> Json:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def folder_slug(folder: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", str(folder))


def has_messages(transcript: Path, kinds: bytes = b"user|assistant") -> bool:
    try:
        with transcript.open("rb") as lines:
            return any(re.search(rb'"type": ?"(%b)"' % kinds, line) for line in lines)
    except OSError:
        return False


def outermost_first(pid: int) -> Iterator[psutil.Process]:
    yield (process := psutil.Process(pid))
    yield from process.children(recursive=True)


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def read_commented_json(file: Path) -> Json:
    """JSON with comments."""
    text = file.read_text() if file.exists() else "{}"
    try:
        return json.loads(re.sub(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', r"\1", text, flags=re.DOTALL))
    except ValueError as error:
        raise UserError(f"{file} is not valid JSON: {error}") from error


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
