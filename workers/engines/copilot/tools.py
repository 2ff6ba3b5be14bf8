"""The paths that Copilot's own tools use."""

from pathlib import Path

from ....config.git_repository import nearest_checkout
from ..common.patches import patched_files
from ..facts import Access, Call, Json


def known_access(call: Call, cwd: str) -> Access:
    match call.name:
        case "view":
            return Access(reads=(call.input["path"],))
        case "read_file":
            return Access(reads=(call.input["filePath"],))
        case "create" | "edit" | "str_replace" | "insert":
            return Access(writes=(call.input["path"],))
        case "str_replace_editor":
            paths = (call.input["path"],)
            return Access(reads=paths) if call.input["command"] == "view" else Access(writes=paths)
        case "apply_patch":
            return Access(writes=patched_files(call.input))
        case "grep" | "rg":
            return Access(searches=_search_roots(call.input))
        case "glob":
            pattern = call.input["pattern"]
            return Access(searches=tuple(str(Path(root, pattern)) for root in _search_roots(call.input)))
        case "file_search" | "grep_search" | "semantic_search":  # These stay inside the working folder.
            return Access(searches=(".",))
        case "lsp":
            return _language_server(call.input, workspace=str(nearest_checkout(Path(cwd)) or cwd))
    return Access(reads=_input_images(call))


def _search_roots(search: Json) -> tuple[str, ...]:
    paths = search.get("paths") or search.get("path") or "."
    return (paths,) if isinstance(paths, str) else tuple(paths)


def _language_server(request: Json, workspace: str) -> Access:
    """A language server is given the whole checkout, and a rename changes each file there that uses the name."""
    match request["operation"]:
        case "rename":
            return Access(writes=(request["file"],), rewrites=(workspace,))
        case "workspaceSymbol":
            return Access(searches=(workspace,))
        case "findReferences" | "incomingCalls" | "goToImplementation":
            return Access(reads=(request["file"],), searches=(workspace,))
    return Access(reads=(request["file"],))


def _input_images(call: Call) -> tuple[str, ...]:
    """The tool that makes images can be given some from disk."""
    images = call.input.get("input_images", ()) if isinstance(call.input, dict) and "-" not in call.name else ()
    return tuple(image["path"] for image in images if "path" in image)
