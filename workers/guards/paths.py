"""Where a path that a tool names really leads."""

import os
import re
import sys
import unicodedata
from pathlib import Path

_WILDCARD = re.compile(r"[*?\[{]|[@!+]\(")


def within(path: str, folder: str) -> bool:
    if sys.platform == "darwin":  # Its file systems ignore case and Unicode form.
        path, folder = (unicodedata.normalize("NFC", text).casefold() for text in (path, folder))
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def destinations(written: str, cwd: str, home: str) -> set[str]:
    """`link/..` means one thing to the kernel, and another to an engine that tidies the path first."""
    path = os.path.join(cwd, home + written[1:] if written[:2] in ("~", "~/") else os.path.expanduser(written))
    return {os.path.realpath(path), os.path.realpath(os.path.normpath(path))}


def search_root(pattern: str, cwd: str) -> str:
    """The folder under which everything that a path or glob can match lies."""
    real = next((path for path in (pattern, *map(str, Path(pattern).parents)) if os.path.isdir(Path(cwd, path))), "")
    # Brackets in the name of a folder that exists are no wildcard.
    literal = len(real) if pattern.startswith(real) and not re.search(r"[*?{]", real) else 0
    if not (wildcard := _WILDCARD.search(pattern, literal)):
        return pattern
    start = pattern.rfind("/", 0, wildcard.start()) + 1
    escapes = re.search(r"\.\.(/|,|}|$)|[{,][/~]", pattern[start:])
    return "/" if escapes else pattern[:start] or "."
