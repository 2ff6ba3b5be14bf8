"""The paths that Qwen Code's file tools name."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, convert

from ..facts import Access, Call

# A model writes these inputs, so they are decoded strictly: a call with an odd one is refused.


class _File(Struct):
    file_path: str


class _Notebook(Struct):
    notebook_path: str


class _Folder(Struct):
    path: str


class _Search(Struct):
    path: str | None = None


class _Glob(_Search, kw_only=True):
    pattern: str


class _OptionalPaths(Struct, rename="camel"):
    """Which of these a call has depends on the tool, and on the operation that it asks for."""

    file_path: str | None = None
    script_path: str | None = None
    input_path: str | None = None
    output_dir: str | None = None


def access(call: Call, workspace: Callable[[], Sequence[str]]) -> Access:
    match call.name:
        case "read_file" | "zoom_image" | "display_image" | "artifact":
            return Access(reads=(convert(call.input, _File).file_path,))
        case "write_file" | "edit":
            return Access(writes=(convert(call.input, _File).file_path,))
        case "notebook_edit":
            return Access(writes=(convert(call.input, _Notebook).notebook_path,))
        case "list_directory":
            return Access(reads=(convert(call.input, _Folder).path,))
        case "grep_search":
            return _search(convert(call.input, _Search).path, workspace, ".")
        case "glob":
            glob = convert(call.input, _Glob)
            return _search(glob.path, workspace, glob.pattern)
        case name if name in ("lsp", "workflow") or name.startswith("omni_"):
            given = convert(call.input, _OptionalPaths)
            reads = tuple(path for path in (given.file_path, given.script_path, given.input_path) if path)
            return Access(reads=reads, writes=(given.output_dir,) if given.output_dir else ())
    return Access()


def _search(named_folder: str | None, workspace: Callable[[], Sequence[str]], pattern: str) -> Access:
    folders = [named_folder] if named_folder else workspace()
    return Access(searches=tuple(str(Path(folder, pattern)) for folder in folders))
