"""Reads and merges an engine's settings files, and words inview's hook for them."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ....config.errors import UserError
from ..facts import Json

# A hook with these variables gets a bash that reads no start-up file, so nothing is printed before inview's reply.
# Without SHLVL, bash takes a socket on its input for a remote login, and reads ~/.bashrc.
QUIET_BASH = {"BASH_ENV": "", "SHLVL": "1"}


def hook_command(argv: Sequence[str], hide_errors: bool = True) -> str:
    """The shim as a shell command. Python exits 2 when the shim is missing, which engines take for a refusal."""
    redirect = " 2>/dev/null" if hide_errors else ""
    return f"{shlex.join(argv)}{redirect} || true"


def merged_settings(under: Any, over: Any) -> Any:
    """Settings combined as engines combine their own: lists are joined, and `over` wins a conflict."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merged_settings(under.get(key), value) for key, value in over.items()}
    return under + over if isinstance(under, list) and isinstance(over, list) else over


def read_rules(folder: Path) -> list[str]:
    """The permission rules that let an agent read a folder unprompted, by its given path and its real one."""
    return [f"Read({rule_path(path)}/**)" for path in dict.fromkeys((folder, folder.resolve()))]


def rule_path(path: Path) -> str:
    """An absolute path in a permission rule, which is a gitignore pattern after two slashes."""
    return "/" + re.sub(r"([\\*?\[\]()])", r"\\\1", str(path))


def read_json(file: Path) -> Json:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def without_comments(text: str) -> str:
    def blank_comment(match: re.Match[str]) -> str:
        return match[1] or re.sub(r".", " ", match[0])  # Errors then give the right line and column.

    return re.sub(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?(?:\*/|\Z)', blank_comment, text, flags=re.DOTALL)


def read_commented_json(file: Path, encoding: str = "utf-8") -> Json:
    """As `read_commented_value`, for a file that must hold an object."""
    if not isinstance(settings := read_commented_value(file, encoding), dict):
        raise UserError(f"{file} does not hold a JSON object")
    return settings


def read_commented_value(file: Path, encoding: str = "utf-8") -> Any:
    """Read JSON with comments as a Node program does: a bad byte is replaced, whatever the locale.

    A missing file is empty. Pass `utf-8-sig` for an engine that skips a byte order mark. Errors never quote the file.
    """

    def refuse_constant(_: str) -> None:
        raise UserError(f"{file} is not valid JSON: it has a number that is not finite")

    if not os.path.exists(file):
        return {}
    text = without_comments(file.read_bytes().decode(encoding, errors="replace"))
    if text.startswith("\ufeff"):
        raise UserError(f"{file} is not valid JSON: it starts with a byte order mark")
    try:
        return json.loads(text, parse_constant=refuse_constant)
    except json.JSONDecodeError as error:
        raise UserError(f"{file} is not valid JSON: {error}") from None


def dig(value: Any, *keys: str) -> Any:
    """The value under these nested keys, or None if the way there has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
