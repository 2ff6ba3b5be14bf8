"""A response as it goes out: whole, or as a stream of server-sent events."""

import json
import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

PIECES = 3

Event = dict[str, Any]
Gate = threading.Event  # In a stream, nothing after it is sent until it is set.


@dataclass(frozen=True)
class Response:
    parts: tuple[bytes | Gate, ...]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    streamed: bool = False

    @property
    def body(self) -> bytes:
        return b"".join(part for part in self.parts if isinstance(part, bytes))


def whole(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response((json.dumps(value).encode(),), status, {"content-type": "application/json"} | (headers or {}))


def event_stream(events: Iterable[Event | Gate], named: bool = True, end: bytes = b"") -> Response:
    """`named` events repeat their `type` on an `event:` line."""
    parts: list[bytes | Gate] = []
    for event in events:
        if isinstance(event, Gate):
            parts.append(event)
        else:
            name = f"event: {event['type']}\n" if named else ""
            parts.append(f"{name}data: {json.dumps(event)}\n\n".encode())
    if end:
        parts.append(end)
    return Response(tuple(parts), headers={"content-type": "text/event-stream"}, streamed=True)


def pieces(text: str) -> list[str]:
    """Cuts a text into deltas, with no regard for words or for JSON."""
    size = math.ceil(len(text) / PIECES) or 1
    return [text[start : start + size] for start in range(0, len(text), size)]
