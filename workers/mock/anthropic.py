"""Anthropic's Messages API, as Claude Code uses it."""

import json
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from .script import Answer, ModelRequest, Tokens
from .wire import Event, Gate, Response, event_stream, pieces, whole

_MESSAGES = "/v1/messages"
_COUNT = "/v1/messages/count_tokens"
_ERRORS = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


def request(path: str, body: dict[str, Any]) -> ModelRequest | None:
    path = urlsplit(path).path
    if path not in (_MESSAGES, _COUNT):
        return None
    given = [message["content"] for message in body["messages"] if message["role"] != "assistant"]
    return ModelRequest(path, body, "\n".join(_texts(given)), side=path == _COUNT or not body.get("tools"))


def response(request: ModelRequest, answer: Answer, tokens: Tokens) -> Response:
    if request.path == _COUNT:
        return whole({"input_tokens": len(request.said) // 4})
    if answer.status != 200:
        return _error(answer)
    blocks: list[dict[str, Any]] = []
    if answer.thinking and (request.body.get("thinking") or {}).get("type", "disabled") != "disabled":
        blocks.append({"type": "thinking", "thinking": answer.thinking, "signature": uuid.uuid4().hex})
    if answer.text:
        blocks.append({"type": "text", "text": answer.text})
    calls = [{"type": "tool_use", "id": _id("toolu"), "name": name, "input": value} for name, value in answer.calls]
    message = {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": blocks + calls,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
    }
    counts = {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
    }
    known_first = {
        "cache_creation": {
            "ephemeral_5m_input_tokens": tokens.cache_write - tokens.cache_write_1h,
            "ephemeral_1h_input_tokens": tokens.cache_write_1h,
        },
        "service_tier": "standard",
    }
    known_last = {"output_tokens_details": {"thinking_tokens": tokens.thinking}}
    if not request.body.get("stream"):
        return whole(message | {"usage": counts | known_first | known_last})

    # Like the real API, it gives the kinds of cache write only at the start, and the output count only at the end.
    opening = {"content": [], "stop_reason": None, "usage": counts | known_first | {"output_tokens": 1}}
    closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events: list[Event | Gate] = [{"type": "message_start", "message": message | opening}, {"type": "ping"}]
    events += _block_events(blocks, 0)
    if answer.calls_after:
        events.append(answer.calls_after)
    events += _block_events(calls, len(blocks))
    events += [{"type": "message_delta", "delta": closing, "usage": counts | known_last}, {"type": "message_stop"}]
    return event_stream(events)


def _block_events(blocks: list[dict[str, Any]], first_index: int) -> Iterator[Event]:
    for index, block in enumerate(blocks, first_index):
        if block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        elif block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            empty = {"input": {}}
            arguments = ["", *pieces(json.dumps(block["input"]))]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


def _error(answer: Answer) -> Response:
    headers = {}
    if answer.resets_at is not None:
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": str(round(answer.resets_at)),
            "x-should-retry": "false",
        }
    error = {"type": _ERRORS.get(answer.status, "api_error"), "message": answer.text}
    return whole({"type": "error", "error": error}, answer.status, headers)


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts(part)
    elif isinstance(content, dict):
        yield from _texts(content.get("text") or content.get("content"))


def _id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex[:24]}"
