"""OpenAI's chat completions API, streamed and not. A request that offers no tools is a side request."""

import json
import math
import time
import uuid
from typing import Any
from urllib.parse import urlsplit

from .script import Answer, ModelRequest, Response, Tokens, event_stream


def request(path: str, body: dict[str, Any]) -> ModelRequest | None:
    if not urlsplit(path).path.endswith("/chat/completions"):
        return None
    said = "\n".join(_text(message) for message in body["messages"] if message["role"] != "assistant")
    compaction = "context summarization agent" in said  # OpenCode offers no tools for it, and records its tokens.
    return ModelRequest(path, body, said, side=not body.get("tools") and not compaction)


def response(request: ModelRequest, answer: Answer, tokens: Tokens) -> Response:
    if answer.status != 200:
        return _error(answer)
    message: dict[str, Any] = {"role": "assistant", "content": answer.text or None}
    if answer.calls:
        message["tool_calls"] = [_call(index, *call) for index, call in enumerate(answer.calls)]
    finish = {"index": 0, "finish_reason": "tool_calls" if answer.calls else "stop"}
    usage = {
        "prompt_tokens": tokens.total - tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        "completion_tokens": tokens.output,
        "total_tokens": tokens.total,
    }
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.body["model"]}
    if not request.body.get("stream"):
        whole = {"object": "chat.completion", "choices": [finish | {"message": message}], "usage": usage}
        return Response(json.dumps(head | whole).encode())
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [finish | {"delta": {}}]},
    ]
    if (request.body.get("stream_options") or {}).get("include_usage"):  # Like the real API, only when asked.
        chunks.append({"choices": [], "usage": usage})
    head["object"] = "chat.completion.chunk"
    return event_stream([head | chunk for chunk in chunks], named=False, end="data: [DONE]\n\n")


def _error(answer: Answer) -> Response:
    error, headers = {"type": "api_error", "message": answer.text}, {"content-type": "application/json"}
    if answer.resets_at is not None:
        error |= {"type": "insufficient_quota", "code": "insufficient_quota"}
        headers["retry-after"] = str(max(0, math.ceil(answer.resets_at - time.time())))
    return Response(json.dumps({"error": error}).encode(), answer.status, headers)


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _call(index: int, name: str, arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
