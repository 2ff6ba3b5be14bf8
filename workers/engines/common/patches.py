"""The patch format that several engines' `apply_patch` tools share."""

import re

from ....config.errors import UserError

_PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)", re.MULTILINE)


def patched_files(patch: str) -> tuple[str, ...]:
    """Raises if it names none, since the call could then not be checked."""
    if not (paths := _PATCHED_FILE.findall(patch)):
        raise UserError("the patch names no file")
    return tuple(path.strip() for path in paths)
