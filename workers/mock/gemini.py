"""Google's generateContent API, as Gemini CLI uses it."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

from .script import Answer, ModelRequest, Tokens
from .wire import Event, Gate, Response, event_stream, pieces, whole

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
        return whole({"error": _error(answer)}, answer.status)
    if ":countTokens" in request.path:
        return whole({"totalTokens": tokens.input})
    if request.side:  # inview counts these for Gemini CLI, and the model's own list of what was spent leaves them out.
        tokens = Tokens(0, 0)
    thinking_config = (request.body.get("generationConfig") or {}).get("thinkingConfig") or {}
    thoughts: list[dict[str, Any]] = []
    if answer.thinking and thinking_config.get("includeThoughts"):
        thoughts.append({"text": answer.thinking, "thought": True})
    calls: list[dict[str, Any]] = [{"functionCall": {"name": name, "args": value}} for name, value in answer.calls]
    if calls:
        calls[0]["thoughtSignature"] = uuid.uuid4().hex
    prompt = tokens.total - tokens.output
    usage = {
        "promptTokenCount": prompt,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": prompt}],
        "cachedContentTokenCount": tokens.cache_read,
        "candidatesTokenCount": tokens.output - tokens.thinking,
        "thoughtsTokenCount": tokens.thinking,
        "totalTokenCount": tokens.total,
    }
    head = {"modelVersion": request.path.rpartition("/")[2].partition(":")[0], "responseId": uuid.uuid4().hex}

    def reply(parts: list[dict[str, Any]], last: bool = False) -> Event:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        if last:
            return head | {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": usage}
        # Like the real API, every chunk has counts, and only the last has them all.
        so_far = {"promptTokenCount": prompt, "totalTokenCount": prompt}
        return head | {"candidates": [candidate], "usageMetadata": so_far}

    if _STREAM not in request.path:
        text = [{"text": answer.text}] if answer.text else []
        return whole(reply(thoughts + text + calls, last=True))
    # This API never splits a thought or a call's arguments.
    events: list[Event | Gate] = [reply([thought]) for thought in thoughts]
    events += [reply([{"text": piece}]) for piece in pieces(answer.text)]
    if answer.calls_after:
        events.append(answer.calls_after)
    events += [reply([call]) for call in calls]
    events.append(reply([{"text": ""}], last=True))
    return event_stream(events, named=False)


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
