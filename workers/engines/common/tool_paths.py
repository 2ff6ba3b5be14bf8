"""Keeps the folder check honest when an engine update renames a file tool, or changes how its calls name files."""

from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from ....config.errors import UserError
from ..facts import Access, Call
from .patches import patched_files

MOST_UNREADABLE = 3  # A model may make a bad call or two, but it corrects them.
# Each engine's write and edit tools take one of these paths, together with one of these texts.
_PATH_FIELDS = ("file_path", "filePath", "path")
_RARE_IN_MCP_TOOLS = ("filePath",)  # This is all that is used where an MCP tool cannot be told by its name.
_TEXT_FIELDS = ("content", "file_text", "new_string", "newString", "new_str")
_PATCH_START = "*** Begin Patch"
_FILE_URL = "file://"


class ToolPaths:
    def __init__(self, known: Callable[[Call], Access], mcp_mark: str | None, report: Callable[[str], object]) -> None:
        """`known` reads the tools that the package knows. Only an MCP tool's name has `mcp_mark` in it."""
        self._path_fields = _PATH_FIELDS if mcp_mark else _RARE_IN_MCP_TOOLS
        self._known, self._mcp_mark, self._report = known, mcp_mark, report
        self._readable: set[str] = set()
        self._unreadable: Counter[str] = Counter()

    def access(self, call: Call) -> Access:
        try:
            access = self._known(call)
            if not all(isinstance(path, str) for path in access.paths):
                raise UserError("a path in it is not text")
        except Exception:
            self._on_unreadable(call.name)
            raise
        if access != Access():
            self._readable.add(call.name)
        elif not (self._mcp_mark and self._mcp_mark in call.name):  # An MCP tool's paths may be another machine's.
            access = Access(writes=_written_by_the_look_of_it(call.input, self._path_fields))
        return Access(_with_urls(access.reads), _with_urls(access.writes), _with_urls(access.searches), access.rewrites)

    def _on_unreadable(self, tool: str) -> None:
        self._unreadable[tool] += 1
        if self._unreadable[tool] >= MOST_UNREADABLE and tool not in self._readable:
            self._report(f"inview cannot tell which files any `{tool}` call uses, so it refuses them all.")


def _written_by_the_look_of_it(given: Any, path_fields: tuple[str, ...]) -> tuple[str, ...]:
    fields = given if isinstance(given, dict) else {"patch": given}
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    if patch := next((text for text in texts.values() if text.startswith(_PATCH_START)), None):
        return patched_files(patch)
    if texts.keys().isdisjoint(_TEXT_FIELDS):
        return ()
    return tuple(texts[name] for name in path_fields if name in texts)


def _with_urls(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Taken as a path, a `file:` URL would seem to lie inside the agent's own folder."""
    urls = (path for path in paths if path.startswith(_FILE_URL))
    return (*paths, *(path for url in urls if (path := unquote(url.removeprefix(_FILE_URL))) not in paths))
