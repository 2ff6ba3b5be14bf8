"""Google's generateContent API, as Gemini CLI uses it."""

import json
import time
from collections.abc import Iterator
from typing import Any

from .script import Answer, ModelRequest, Response, Tokens, event_stream

_STREAM = ":streamGenerateContent"


def request(path: str, body: dict[str, Any]) -> ModelRequest | None:
    if not any(method in path for method in (_STREAM, ":generateContent", ":countTokens")):
        return None
    given = [content for content in body.get("contents", []) if content.get("role") != "model"]
    said = "\n".join(_texts([content.get("parts") for content in given]))
    compresses = ":generateContent" in path and "<state_snapshot>" in json.dumps(body.get("systemInstruction"))
    return ModelRequest(path, body, said, side=_STREAM not in path and not compresses)


def response(request: ModelRequest, answer: Answer, tokens: Tokens) -> Response:
    if answer.status != 200:
        return Response(json.dumps({"error": _error(answer)}).encode(), answer.status)
    if ":countTokens" in request.path:
        return Response(json.dumps({"totalTokens": tokens.input}).encode())
    parts: list[dict[str, Any]] = [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]
    thoughts = tokens.output // 3
    reply = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": tokens.total - tokens.output,
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.output - thoughts,
            "thoughtsTokenCount": thoughts,
            "totalTokenCount": tokens.total,
        },
    }
    return event_stream([reply], named=False) if _STREAM in request.path else Response(json.dumps(reply).encode())


def _error(answer: Answer) -> dict[str, Any]:
    error: dict[str, Any] = {"code": answer.status, "message": answer.text}
    if answer.resets_at is not None:
        rpc = "type.googleapis.com/google.rpc."
        error["status"] = "RESOURCE_EXHAUSTED"
        error["details"] = [
            {"@type": rpc + "ErrorInfo", "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"},
            {"@type": rpc + "RetryInfo", "retryDelay": f"{answer.resets_at - time.time():.0f}s"},
        ]
    return error


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
