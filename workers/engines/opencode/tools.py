"""The paths that OpenCode's writing tools name."""

from ..common.patches import patched_files
from ..facts import Access, Call

WRITING_TOOLS = ("write", "edit", "apply_patch")


def written(call: Call) -> Access:
    if call.name == "apply_patch":  # JavaScript takes a byte order mark for white space, and trims it from a path.
        return Access(writes=tuple(path.strip("\ufeff") for path in patched_files(call.input["patchText"])))
    return Access(writes=(call.input["filePath"],)) if call.name in WRITING_TOOLS else Access()
