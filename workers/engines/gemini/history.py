"""What a whole transcript file of Gemini CLI's says about its conversation."""

import contextlib
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import msgspec

from ..common.gemini_family import texts_in
from ..common.settings import dig
from ..decoding import Payload, decode
from ..facts import Json
from .records import Kind, Message, whole_records

_NOT_PROMPTS = ("/", "?", "<session_context>", "<hook_context>")
_FOLDER_RECORD = re.compile(rb'\n({"\$set":{"directories".*)')


class Header(Payload, frozen=True, rename="camel"):
    session_id: str | None = None
    start_time: datetime | None = None

    @property
    def started_at(self) -> float:
        return self.start_time.timestamp() if self.start_time else 0


class _Removal(Payload, frozen=True, rename="camel"):
    remove_ids: tuple[str, ...] = ()


class _Replacement(Payload, frozen=True):
    messages: tuple[Json, ...] = ()


class _HistoryEdit(Payload, frozen=True):
    removal: _Removal = msgspec.field(default=_Removal(), name="$patch")
    replacement: _Replacement = msgspec.field(default=_Replacement(), name="$set")
    rewind_to: str | None = msgspec.field(default=None, name="$rewindTo")


class _HistoryMessage(Message, frozen=True, kw_only=True):
    id: str


def read_header(file: Path, report: Callable[[str], object]) -> Header | None:
    """None until the file's first line is whole."""
    with contextlib.suppress(OSError), file.open("rb") as lines:
        for record in whole_records([lines.readline()]):
            return decode(record, Header, report)
    return None


def has_turn(file: Path, report: Callable[[str], object]) -> bool:
    """Whether a prompt or response is left, after those that failed or were rewound are taken out."""
    counts_as_turn: dict[str, bool] = {}
    try:
        for record in whole_records(file.read_bytes().splitlines()):
            edit = decode(record, _HistoryEdit, report)
            for removed in edit.removal.remove_ids:
                counts_as_turn.pop(removed, None)
            while edit.rewind_to in counts_as_turn:
                counts_as_turn.popitem()
            for raw in edit.replacement.messages or [record]:
                if kind := decode(raw, Kind, report).type:
                    message = decode(raw, _HistoryMessage, report)
                    counts_as_turn[message.id] = kind in ("user", "gemini") and not message.text.startswith(
                        _NOT_PROMPTS
                    )
    except msgspec.ValidationError:
        return True  # Gemini may know a format that inview does not, and starting anew would drop the history.
    return any(counts_as_turn.values())


def folders_in(record: Json) -> list[str]:
    """The workspace's folders, which Gemini records after `/directory add` and takes up again on a resume."""
    return texts_in(dig(record, "$set", "directories"))


def recorded_folders(file: Path) -> list[str]:
    with contextlib.suppress(OSError):
        records = list(whole_records(_FOLDER_RECORD.findall(file.read_bytes())))
        return folders_in(records[-1]) if records else []
    return []
