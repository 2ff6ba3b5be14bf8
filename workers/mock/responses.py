"""OpenAI's Responses API, as Codex speaks it.

A call named `space.tool` is a tool in a namespace. One whose input is a string is a free-form tool.
"""

import itertools
import json
import math
import time
import uuid
from collections.abc import Iterator
from typing import Any

from .script import Answer, ModelRequest, Tokens
from .wire import Event, Gate, Response, event_stream, pieces, whole


def request(path: str, body: dict[str, Any]) -> ModelRequest | None:
    if not path.endswith("/responses"):
        return None
    said = "\n".join(text for item in body["input"] for text in _texts(item))
    is_title = "format" in (body.get("text") or {})
    return ModelRequest(path, body, said, side=is_title)


def response(request: ModelRequest, answer: Answer, tokens: Tokens) -> Response:
    if answer.status != 200:
        return _error(answer)
    items: list[dict[str, Any]] = []
    if answer.thinking:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        items.append({"type": "reasoning", "id": _new_id("rs"), "summary": summary, "encrypted_content": _new_id("e")})
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "id": _new_id("msg"), "content": content})
    calls = [_call(name, arguments) for name, arguments in answer.calls]
    usage = {
        "input_tokens": tokens.total - tokens.output,
        "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.thinking},
        "total_tokens": tokens.total,
    }
    head = {"id": _new_id("resp"), "object": "response", "created_at": int(time.time()), "model": request.body["model"]}
    begun = head | {"status": "in_progress", "output": [], "usage": None}
    completed = head | {"status": "completed", "output": items + calls, "usage": usage}
    if not request.body.get("stream"):
        return whole(completed)

    events: list[Event | Gate] = [
        {"type": f"response.{step}", "response": begun} for step in ("created", "in_progress")
    ]
    events += _item_events(items, 0)
    if answer.calls_after:
        events.append(answer.calls_after)
    events += _item_events(calls, len(items))
    events.append({"type": "response.completed", "response": completed})
    numbers = itertools.count()
    return event_stream(
        event if isinstance(event, Gate) else event | {"sequence_number": next(numbers)} for event in events
    )


def _item_events(items: list[dict[str, Any]], first_index: int) -> Iterator[Event]:
    for index, item in enumerate(items, first_index):
        if item["type"] == "reasoning":
            empty = {"summary": []}
            events = _part_events("reasoning_summary_part", "reasoning_summary_text", "summary", item)
        elif item["type"] == "message":
            empty, events = {"content": []}, _part_events("content_part", "output_text", "content", item)
        elif item["type"] == "function_call":
            empty, events = {"arguments": ""}, _deltas("function_call_arguments", "arguments", item)
        else:
            empty, events = {"input": ""}, _deltas("custom_tool_call_input", "input", item)
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        for event in events:
            yield event | {"item_id": item["id"], "output_index": index}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _part_events(part_event: str, text_event: str, field: str, item: dict[str, Any]) -> Iterator[Event]:
    (part,), place = item[field], {f"{field}_index": 0}
    yield {"type": f"response.{part_event}.added", "part": part | {"text": ""}} | place
    for event in _deltas(text_event, "text", part):
        yield event | place
    yield {"type": f"response.{part_event}.done", "part": part} | place


def _deltas(event: str, field: str, holder: dict[str, Any]) -> Iterator[Event]:
    for piece in pieces(holder[field]):
        yield {"type": f"response.{event}.delta", "delta": piece}
    yield {"type": f"response.{event}.done", field: holder[field]}


def _error(answer: Answer) -> Response:
    error: dict[str, Any] = {"type": "api_error", "message": answer.text}
    headers = {}
    if answer.resets_at:
        resets_at = math.ceil(answer.resets_at)
        error |= {"type": "usage_limit_reached", "resets_at": resets_at}
        headers = {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": str(resets_at)}
    return whole({"error": error}, answer.status, headers)


def _texts(item: dict[str, Any]) -> list[str]:
    if item.get("role") == "assistant" or item.get("type") == "reasoning":
        return []
    content = item.get("content") or item.get("output") or []
    if isinstance(content, str):
        return [content]
    return [part.get("text") or part.get("encrypted_content", "") for part in content]


def _call(name: str, arguments: Any) -> dict[str, Any]:
    namespace, _, tool = name.rpartition(".")
    call = {"call_id": _new_id("call"), "name": tool} | ({"namespace": namespace} if namespace else {})
    if isinstance(arguments, str):
        return call | {"type": "custom_tool_call", "id": _new_id("ctc"), "input": arguments}
    return call | {"type": "function_call", "id": _new_id("fc"), "arguments": json.dumps(arguments)}


def _new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex[:12]}"
