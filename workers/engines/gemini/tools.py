"""The paths that Gemini CLI's file tools name."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct, convert

from ....config.errors import UserError
from ..facts import Access, Call

WRITING_TOOLS = ("write_file", "replace")
_PREFIX = re.compile(r"^@/*|^file://")

# A model writes these inputs, so they are decoded strictly: a call with an odd one is refused.


class _File(Struct):
    file_path: str


class _Edit(_File):
    old_string: str


class _Folder(Struct):
    dir_path: str


class _Search(Struct):
    dir_path: str | None = None


class _Glob(_Search, kw_only=True):
    pattern: str


class _ManyFiles(Struct):
    include: list[str]


def access(call: Call, cwd: str, workspace: Sequence[str]) -> Access:
    match call.name:
        case "read_file":
            return Access(reads=_spellings(convert(call.input, _File).file_path))
        case "write_file":
            return Access(writes=_spellings(convert(call.input, _File).file_path))
        case "replace":
            return _edit(convert(call.input, _Edit), cwd)
        case "list_directory":
            return Access(reads=_spellings(convert(call.input, _Folder).dir_path))
        case "grep_search" | "search_file_content":
            return _search(convert(call.input, _Search).dir_path, workspace, ["."])
        case "glob":
            glob = convert(call.input, _Glob)
            return _search(glob.dir_path, workspace, [glob.pattern])
        case "read_many_files":
            return _search(None, workspace, convert(call.input, _ManyFiles).include)
    return Access()


def _edit(edit: _Edit, cwd: str) -> Access:
    paths = _spellings(edit.file_path)
    exists = any(Path(cwd, path).exists() for path in paths)
    if edit.old_string and not exists and not Path(paths[0]).is_absolute():
        # Gemini would search the workspace for a file whose path ends like that.
        raise UserError(f"there is no {paths[0]} in {cwd}; give the full path")
    return Access(writes=paths)


def _search(named_folder: str | None, workspace: Sequence[str], patterns: list[str]) -> Access:
    folders = _spellings(named_folder) if named_folder else workspace
    return Access(searches=tuple(str(Path(folder, pattern)) for folder in folders for pattern in patterns))


def plain_path(path: str) -> str:
    return _PREFIX.sub("", path)


def _spellings(path: str) -> tuple[str, ...]:
    """Gemini drops NULs, a leading `@` and `file://` from a path, and decodes `%2e`. Each reading is checked."""
    clean = path.replace("\0", "")
    forms = (clean, plain_path(clean))
    return tuple(dict.fromkeys([*forms, *map(unquote, forms), *(unquote(unquote(form)) for form in forms)]))
