"""OpenAI's Responses API, as Codex speaks it.

A call named `space.tool` is a tool in a namespace. One whose input is a string is a free-form tool.
"""

import json
import math
import uuid
from typing import Any

from .script import Answer, ModelRequest, Response, Tokens, event_stream


def request(path: str, body: dict[str, Any]) -> ModelRequest | None:
    if not path.endswith("/responses"):
        return None
    said = "\n".join(text for item in body["input"] for text in _texts(item))
    is_title = "format" in (body.get("text") or {})
    return ModelRequest(path, body, said, side=is_title)


def response(request: ModelRequest, answer: Answer, tokens: Tokens) -> Response:
    if answer.status != 200:
        error: dict[str, Any] = {"type": "api_error", "message": answer.text}
        headers = {"content-type": "application/json"}
        if answer.resets_at:
            resets_at = math.ceil(answer.resets_at)
            error |= {"type": "usage_limit_reached", "resets_at": resets_at}
            headers |= {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": str(resets_at)}
        return Response(json.dumps({"error": error}).encode(), answer.status, headers)
    items = [_call(name, arguments) for name, arguments in answer.calls]
    if answer.text:
        content = [{"type": "output_text", "text": answer.text}]
        items.insert(0, {"type": "message", "role": "assistant", "id": _new_id("msg"), "content": content})
    usage = {
        "input_tokens": tokens.total - tokens.output,
        "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "output_tokens": tokens.output,
        "total_tokens": tokens.total,
    }
    identity = {"id": _new_id("resp")}
    return event_stream(
        [
            {"type": "response.created", "response": identity},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": identity | {"usage": usage}},
        ]
    )


def _texts(item: dict[str, Any]) -> list[str]:
    if item.get("role") == "assistant":
        return []
    content = item.get("content") or item.get("output") or []
    if isinstance(content, str):
        return [content]
    return [part.get("text") or part.get("encrypted_content", "") for part in content]


def _call(name: str, arguments: Any) -> dict[str, Any]:
    namespace, _, tool = name.rpartition(".")
    call = {"call_id": _new_id("call"), "name": tool} | ({"namespace": namespace} if namespace else {})
    if isinstance(arguments, str):
        return call | {"type": "custom_tool_call", "input": arguments}
    return call | {"type": "function_call", "arguments": json.dumps(arguments)}


def _new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex[:12]}"
