"""Reads the requests and responses of Anthropic's Messages and OpenAI's chat completions and Responses. Pure."""

from collections.abc import Iterator
from typing import Any

from ..engines.facts import Call, Json

Counts = tuple[int, int, int, int]  # input, output, cache read and cache write, which do not overlap


class Format:
    """One request, and as much of its response as has come."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.model: str = request.get("model") or "an unnamed model"
        self.calls: dict[Any, Call] = {}
        self.usage: Json = {}
        self.complete = False  # the model has finished its answer
        self.closed = False  # nothing that matters follows

    @property
    def is_side(self) -> bool:
        """Titles, summaries and classifiers offer no tools, or ask for an answer in a fixed shape."""
        return not self.offers_tools() or (self.shape() or {}).get("type", "text") != "text"

    def news(self) -> list[Json]:
        """What has been added to the conversation since the model last spoke."""
        items = self.history()
        while items and self.is_models(items[-1]):  # the start of an answer, for the model to go on from
            items = items[:-1]
        last = max((index for index, item in enumerate(items) if self.is_models(item)), default=-1)
        return items[last + 1 :]

    def user_texts(self) -> Iterator[str]:
        for item in self.news():
            if item.get("role") == "user":
                yield from (part["text"] for part in _parts(item) if "text" in part)

    def history(self) -> list[Json]:
        return self.request["messages"]

    def is_models(self, item: Json) -> bool:
        return item.get("role") == "assistant"

    def offers_tools(self) -> bool:
        return bool(self.request.get("tools"))

    def shape(self) -> Json | None:
        raise NotImplementedError

    def results(self) -> list[str]:
        """The ids of the calls whose results are among the news."""
        raise NotImplementedError

    def take(self, event: Json) -> None:
        """One event of a streamed response, or the whole of another."""
        raise NotImplementedError

    def counts(self) -> Counts:
        raise NotImplementedError


class Messages(Format):
    def shape(self) -> Json | None:
        return (self.request.get("output_config") or {}).get("format") or self.request.get("output_format")

    def results(self) -> list[str]:
        return [part["tool_use_id"] for item in self.news() for part in _parts(item) if part["type"] == "tool_result"]

    def take(self, event: Json) -> None:
        message = event.get("message") or event
        self.model = message.get("model") or self.model
        self.usage |= {name: value for name, value in (message.get("usage") or {}).items() if value is not None}
        for block in [event["content_block"]] if "content_block" in event else message.get("content") or ():
            if block["type"] == "tool_use":
                self.calls[block["id"]] = Call(block["id"], block["name"])
        if event.get("type") in ("message", "message_stop"):
            self.complete = self.closed = True

    def counts(self) -> Counts:
        def count(kind: str) -> int:
            return self.usage.get(f"{kind}_tokens", 0)

        return count("input"), count("output"), count("cache_read_input"), count("cache_creation_input")


class Chat(Format):
    def shape(self) -> Json | None:
        return self.request.get("response_format")

    def results(self) -> list[str]:
        return [item["tool_call_id"] for item in self.news() if item.get("role") == "tool"]

    def take(self, event: Json) -> None:
        self.model = event.get("model") or self.model
        self.usage = event.get("usage") or self.usage
        for choice in event.get("choices") or ():
            for call in (choice.get("delta") or choice.get("message") or {}).get("tool_calls") or ():
                if call.get("id"):  # Only a call's first piece has one.
                    name = (call.get("function") or call.get("custom") or {}).get("name") or ""
                    self.calls.setdefault(call["id"], Call(call["id"], name))
            self.complete |= choice.get("finish_reason") not in (None, "", "error")

    def counts(self) -> Counts:
        return _openai_counts(self.usage, "prompt", "completion")


class Responses(Format):
    def history(self) -> list[Json]:
        given = self.request.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def is_models(self, item: Json) -> bool:
        return super().is_models(item) or item.get("type", "").endswith(("_call", "reasoning"))

    def offers_tools(self) -> bool:
        return super().offers_tools() or any(item.get("tools") for item in self.history())

    def shape(self) -> Json | None:
        return (self.request.get("text") or {}).get("format")

    def results(self) -> list[str]:
        return [item["call_id"] for item in self.news() if item.get("call_id")]

    def take(self, event: Json) -> None:
        response = event.get("response") or event
        self.model = response.get("model") or self.model
        self.usage = response.get("usage") or self.usage
        for item in [event["item"]] if "item" in event else response.get("output") or ():
            if item.get("call_id") and item["type"].endswith("_call"):  # A tool that the provider runs has no such id.
                self.calls[item["call_id"]] = Call(item["call_id"], item.get("name") or item["type"])
        if (event.get("type") or f"response.{event.get('status')}") in ("response.completed", "response.incomplete"):
            self.complete = self.closed = True

    def counts(self) -> Counts:
        return _openai_counts(self.usage, "input", "output")


def format_of(path: str) -> type[Format] | None:
    """None for whatever asks no model to answer, such as a token count or a list of models."""
    endings = {"/messages": Messages, "/chat/completions": Chat, "/responses": Responses}
    return next((kind for ending, kind in endings.items() if path.rstrip("/").endswith(ending)), None)


def _parts(item: Json) -> list[Json]:
    content = item.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _openai_counts(usage: Json, given: str, written: str) -> Counts:
    details = usage.get(f"{given}_tokens_details") or {}
    read, write = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    fresh = max((usage.get(f"{given}_tokens") or 0) - read - write, 0)
    return fresh, usage.get(f"{written}_tokens") or 0, read, write
