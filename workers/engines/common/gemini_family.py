"""What Gemini CLI and Qwen Code do alike, since one is a fork of the other."""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ....config.errors import UserError
from ..decoding import Payload, decode
from .settings import dig, read_commented_json


class _ToolResponse(Payload, frozen=True, rename="camel"):
    llm_content: Any = None


def comparable_result(result: Any, report: Callable[[str], object]) -> Any:
    """What the model gets from a tool, without the process id that differs on every call."""
    if isinstance(result, dict):
        result = decode(result, _ToolResponse, report).llm_content
    return re.sub(r"\nProcess Group PGID: \d+", "", result) if isinstance(result, str) else result


def survives_escaping(text: str) -> bool:
    """Both escape angle brackets in a hook's reply."""
    return "<" not in text and ">" not in text


def setting_values(files: Iterable[Path], *keys: str, encoding: str = "utf-8") -> list[tuple[Path, Any]]:
    """Each file that has this setting, with the value. A broken file is skipped, since the launch names it."""
    values = []
    for file in files:
        with contextlib.suppress(OSError, UserError):
            if (value := dig(read_commented_json(file, encoding), *keys)) is not None:
                values.append((file, value))
    return values


def texts_in(value: Any) -> list[str]:
    """The texts in a setting that should be a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
