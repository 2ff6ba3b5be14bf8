"""Reads the fake engine's transcript for `inview recap`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..common import standard_hooks
from ..common.recap_calls import files_written
from ..common.recap_lines import LineRecapReader
from ..deeds import Attached, Deed, Ran, Replied, Typed, Used, Wrote


class _Line(Struct, gc=False):
    at: float
    type: str = ""
    text: str = ""
    name: str = ""
    input: Any = None
    began: float = 0
    exit_code: int = 0


class FakeRecapReader(LineRecapReader[_Line]):
    line_type = _Line
    kinds = ("prompt", "context", "answer", "tool", "refused")

    def find(self, noted: Path) -> Path | None:
        return self.private / noted.name

    def translate(self, lines: Iterable[_Line], main: bool) -> Iterator[Deed]:
        for line in lines:
            match line.type:
                case "prompt" if line.text:
                    yield Typed(str(line.at), line.at, line.text)
                case "context":
                    yield Attached(str(line.at), line.at, line.text)
                case "answer":
                    yield Replied(str(line.at), line.at, line.text)
                case "tool" | "refused" if line.name:
                    yield _call(line)


def _call(line: _Line) -> Deed:
    key, refused = str(line.at), line.type == "refused"
    if line.name == "Bash" and isinstance(line.input, dict):
        outcome = "denied" if refused else "failed" if line.exit_code else "ok"
        command = str(line.input.get("command"))
        return Ran(key, line.began or line.at, command, "", False, outcome, line.at, line.exit_code or None)
    paths = () if refused else files_written(standard_hooks.access, line.name, line.input)
    return Wrote(key, line.at, paths) if paths else Used(key, line.at, line.name)
