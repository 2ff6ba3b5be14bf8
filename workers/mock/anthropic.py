"""Anthropic's Messages API, as Claude Code uses it."""

import json
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from .script import Answer, ModelRequest, Response, Tokens, event_stream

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
        return Response(json.dumps({"input_tokens": len(request.said) // 4}).encode())
    if answer.status != 200:
        return _error(answer)
    blocks: list[dict[str, Any]] = [{"type": "text", "text": answer.text}] if answer.text else []
    blocks += [{"type": "tool_use", "id": _id("toolu"), "name": name, "input": value} for name, value in answer.calls]
    message = {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": blocks,
        "stop_reason": "tool_use" if answer.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
        },
    }
    if request.body.get("stream"):
        return event_stream(list(_events(message)))
    return Response(json.dumps(message).encode())


def _events(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    # Like the real API, it gives the output count only at the end.
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": closing, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _error(answer: Answer) -> Response:
    headers = {"content-type": "application/json"}
    if answer.resets_at is not None:
        headers |= {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": str(round(answer.resets_at)),
            "x-should-retry": "false",
        }
    error = {"type": _ERRORS.get(answer.status, "api_error"), "message": answer.text}
    return Response(json.dumps({"type": "error", "error": error}).encode(), answer.status, headers)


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
