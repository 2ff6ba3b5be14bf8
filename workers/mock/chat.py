"""OpenAI's chat completions API, streamed and not. A request that offers no tools is a side request.

Thoughts are in `reasoning_content`, where the providers that show them put them.
"""

import json
import math
import time
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from .script import Answer, ModelRequest, Tokens
from .wire import Event, Gate, Response, event_stream, pieces, whole


def request(path: str, body: dict[str, Any]) -> ModelRequest | None:
    if not urlsplit(path).path.endswith("/chat/completions"):
        return None
    said = "\n".join(_text(message) for message in body["messages"] if message["role"] != "assistant")
    compaction = "context summarization agent" in said  # OpenCode offers no tools for it, and records its tokens.
    return ModelRequest(path, body, said, side=not body.get("tools") and not compaction)


def response(request: ModelRequest, answer: Answer, tokens: Tokens) -> Response:
    if answer.status != 200:
        return _error(answer)
    calls = [_call(index, *call) for index, call in enumerate(answer.calls)]
    finish = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {
        "prompt_tokens": tokens.total - tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        "completion_tokens": tokens.output,
        "completion_tokens_details": {"reasoning_tokens": tokens.thinking},
        "total_tokens": tokens.total,
    }
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.body["model"]}
    if not request.body.get("stream"):
        message: dict[str, Any] = {"role": "assistant", "content": answer.text or None}
        if answer.thinking:
            message["reasoning_content"] = answer.thinking
        if calls:
            message["tool_calls"] = calls
        return whole(head | {"object": "chat.completion", "choices": [finish | {"message": message}], "usage": usage})

    head["object"] = "chat.completion.chunk"

    def chunk(delta: dict[str, Any]) -> Event:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}

    events: list[Event | Gate] = [chunk({"role": "assistant", "content": ""})]
    events += [chunk({"reasoning_content": piece}) for piece in pieces(answer.thinking)]
    events += [chunk({"content": piece}) for piece in pieces(answer.text)]
    if answer.calls_after:
        events.append(answer.calls_after)
    events += [chunk({"tool_calls": [delta]}) for call in calls for delta in _call_deltas(call)]
    events.append(head | {"choices": [finish | {"delta": {}}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):  # Like the real API, only when asked.
        events.append(head | {"choices": [], "usage": usage})
    return event_stream(events, named=False, end=b"data: [DONE]\n\n")


def _call_deltas(call: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Only the first has the call's id and name."""
    yield call | {"function": call["function"] | {"arguments": ""}}
    for piece in pieces(call["function"]["arguments"]):
        yield {"index": call["index"], "function": {"arguments": piece}}


def _error(answer: Answer) -> Response:
    error, headers = {"type": "api_error", "message": answer.text}, {}
    if answer.resets_at is not None:
        error |= {"type": "insufficient_quota", "code": "insufficient_quota"}
        headers["retry-after"] = str(max(0, math.ceil(answer.resets_at - time.time())))
    return whole({"error": error}, answer.status, headers)


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _call(index: int, name: str, arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
