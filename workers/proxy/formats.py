"""Reads the requests and responses of Anthropic's Messages and OpenAI's chat completions and Responses. Pure."""

import re
from collections.abc import Iterator
from typing import Any

from ..engines.facts import Call, Json

Counts = tuple[int, int, int, int, int]  # as in `Spent`

_NOT_WRITING = ("type", "role", "id", "signature", "stop_reason")  # the strings in a piece that the model did not write
_OTHER_MODEL_PATH = re.compile(
    r"(:(stream)?generateContent|/completions|/api/(chat|generate)|/(invoke|converse)[a-z-]*)/?$", re.IGNORECASE
)


class Format:
    """One request, and as much of its response as has come."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.model: str = request.get("model") or "an unnamed model"
        self.calls: dict[Any, Call] = {}
        self.texts: dict[Any, list[str]] = {}  # the pieces of each text in the answer, by its place
        self.usage: Json = {}
        self.usage_is_early = False  # it was sent before the answer, so it lacks the output
        self.complete = False  # the model has finished its answer
        self.closed = False  # nothing that matters follows
        self.goes_on = False  # the provider has paused the turn, for the engine to ask again

    @property
    def is_side(self) -> bool:
        """Titles, summaries and classifiers offer no tools, or ask for an answer in a fixed shape."""
        return not self.offers_tools() or (self.shape() or {}).get("type", "text") != "text"

    @property
    def message(self) -> str:
        return "\n\n".join(filter(None, map("".join, self.texts.values())))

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
        """The ids of the calls whose results are among the news. A result that names no call gives an empty one."""
        raise NotImplementedError

    def take(self, event: Json) -> None:
        """One event of a streamed response, or the whole of another."""
        raise NotImplementedError

    def counts(self) -> Counts:
        """Raises if the usage is not in the form that the API documents."""
        raise NotImplementedError

    def written(self, event: Json) -> int:
        """The length of what the model wrote in one event of a stream."""
        return _length(event.get("delta"))

    @property
    def owes_usage(self) -> bool:
        """Whether the API promises usage with a complete answer."""
        return True

    def _add_text(self, place: Any, piece: Any) -> None:
        if isinstance(piece, str):
            self.texts.setdefault(place, []).append(piece)

    def _add_call(self, place: Any, key: str | None, name: str | None) -> None:
        """Some providers give a call no id, so it is known by its place in the answer."""
        known = self.calls.get(place, Call(f"call {len(self.calls) + 1}", ""))
        self.calls[place] = Call(key or known.key, name or known.name)


class Messages(Format):
    def shape(self) -> Json | None:
        return (self.request.get("output_config") or {}).get("format") or self.request.get("output_format")

    def results(self) -> list[str]:
        parts = (part for item in self.news() for part in _parts(item))
        return [part.get("tool_use_id") or "" for part in parts if part.get("type") == "tool_result"]

    def take(self, event: Json) -> None:
        message = event.get("message") or event
        self.model = message.get("model") or self.model
        self.usage |= {name: value for name, value in (message.get("usage") or {}).items() if value is not None}
        if "output_tokens" in (message.get("usage") or {}):
            self.usage_is_early = event.get("type") == "message_start"
        for block in [event["content_block"]] if "content_block" in event else message.get("content") or ():
            if block.get("type") == "tool_use":
                self._add_call(len(self.calls), block.get("id"), block.get("name"))
            elif block.get("type") == "text":
                self._add_text(event.get("index", len(self.texts)), block.get("text"))
        self._add_text(event.get("index"), (event.get("delta") or {}).get("text"))
        self.goes_on |= (event.get("delta") or message).get("stop_reason") == "pause_turn"
        if event.get("type") in ("message", "message_stop"):
            self.complete = self.closed = True

    def counts(self) -> Counts:
        usage = self.usage
        read, write = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
        for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        return _whole(usage["input_tokens"], usage["output_tokens"], read, max(write, for_an_hour), for_an_hour)


class Chat(Format):
    def shape(self) -> Json | None:
        return self.request.get("response_format")

    def results(self) -> list[str]:
        return [item.get("tool_call_id") or "" for item in self.news() if item.get("role") in ("tool", "function")]

    def take(self, event: Json) -> None:
        self.model = event.get("model") or self.model
        self.usage = event.get("usage") or self.usage
        for choice in event.get("choices") or ():
            written = choice.get("delta") or choice.get("message") or {}
            self._add_text(choice.get("index"), written.get("content"))
            for piece in written.get("tool_calls") or ():
                self._take_call(piece)
            self.complete |= choice.get("finish_reason") not in (None, "", "error")

    def _take_call(self, piece: Json) -> None:
        """A call's first piece has its id or its name. Some providers repeat them in its other pieces."""
        index, key = piece.get("index"), piece.get("id")
        name = (piece.get("function") or piece.get("custom") or {}).get("name")
        if key:
            self._add_call((index, key), key, name)
        elif name and index is None:
            self._add_call((None, len(self.calls)), None, name)
        elif name and all(place[0] != index for place in self.calls):
            self._add_call((index, None), None, name)

    def counts(self) -> Counts:
        return _openai_counts(self.usage, "prompt", "completion")

    def written(self, event: Json) -> int:
        return sum(_length(choice.get("delta")) for choice in event.get("choices") or ())

    @property
    def owes_usage(self) -> bool:
        return not self.request.get("stream") or bool((self.request.get("stream_options") or {}).get("include_usage"))


class Responses(Format):
    def history(self) -> list[Json]:
        given = self.request.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def is_models(self, item: Json) -> bool:
        return super().is_models(item) or (item.get("type") or "").endswith(("_call", "reasoning"))

    def offers_tools(self) -> bool:
        return super().offers_tools() or any(item.get("tools") for item in self.history())

    def shape(self) -> Json | None:
        return (self.request.get("text") or {}).get("format")

    def results(self) -> list[str]:
        return [item.get("call_id") or "" for item in self.news() if "call_id" in item or _is_output(item)]

    def take(self, event: Json) -> None:
        response = event.get("response") or event
        self.model = response.get("model") or self.model
        self.usage = response.get("usage") or self.usage
        items = (
            [(event.get("output_index"), event["item"])] if "item" in event else enumerate(response.get("output") or ())
        )
        for index, item in items:
            key, kind = item.get("call_id"), item.get("type") or ""
            # A tool that the provider runs has no such id.
            if (key and kind.endswith("_call")) or kind in ("function_call", "custom_tool_call"):
                self._add_call(key or index, key, item.get("name") or kind)
            elif kind == "message":  # It comes whole, and perhaps twice. An earlier one is only commentary.
                self.texts.clear()
                for part in _parts(item):
                    self._add_text(0, part.get("text"))
        if (event.get("type") or f"response.{event.get('status')}") in ("response.completed", "response.incomplete"):
            self.complete = self.closed = True

    def counts(self) -> Counts:
        return _openai_counts(self.usage, "input", "output")


def format_of(path: str) -> type[Format] | None:
    """None for whatever asks no model to answer, such as a token count or a list of models."""
    endings = {"/messages": Messages, "/chat/completions": Chat, "/responses": Responses}
    return next((kind for ending, kind in endings.items() if path.rstrip("/").endswith(ending)), None)


def asks_a_model(path: str) -> bool:
    """For a path that has no `Format`: whether it is another API's request for an answer, which costs tokens."""
    return bool(_OTHER_MODEL_PATH.search(path))


def _is_output(item: Json) -> bool:
    return (item.get("type") or "").endswith("_call_output")


def _length(piece: Any) -> int:
    if isinstance(piece, dict):
        return sum(_length(value) for key, value in piece.items() if key not in _NOT_WRITING)
    if isinstance(piece, list):
        return sum(map(_length, piece))
    return len(piece.encode(errors="replace")) if isinstance(piece, str) else 0


def _whole(fresh: Any, output: Any, read: Any, write: Any, for_an_hour: Any) -> Counts:
    return int(fresh), int(output), int(read), int(write), int(for_an_hour)


def _parts(item: Json) -> list[Json]:
    content = item.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _openai_counts(usage: Json, given: str, written: str) -> Counts:
    details = usage.get(f"{given}_tokens_details") or {}
    read, write = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return _whole(max(usage[f"{given}_tokens"] - read - write, 0), usage[f"{written}_tokens"], read, write, 0)
