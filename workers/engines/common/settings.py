"""Reads and merges an engine's settings files, and words inview's hook for them."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ....config.errors import UserError
from ..facts import Json


def hook_command(argv: Sequence[str]) -> str:
    """The shim as a shell command. Python exits 2 when the shim is missing, which engines take for a refusal."""
    return f"{shlex.join(argv)} 2>/dev/null || true"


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
