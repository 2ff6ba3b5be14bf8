"""The changes that an engine update might make to its hooks and records. Pure.

Each applies to every instance in a run, as an update would.
"""

import re
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from . import recording as r

# The fields by which the six engines tell their records apart, from the outermost to the innermost.
TYPE_FIELDS = (
    ("type",),
    ("subtype",),
    ("attachment", "type"),
    ("payload", "type"),
    ("payload", "item", "type"),
    ("systemPayload", "uiEvent", "event.name"),
    ("info", "role"),
    ("part", "type"),
)
EVENT_FIELD = "hook_event_name"
DROPPED = object()
NEW = "_v2"
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_ID_NAME = re.compile(r"(^id|_id|Id|ID|[uU]uid)$")


class Item(NamedTuple):
    """A step of a path: the items of a list that have this `type`."""

    type: str


class Mutation(NamedTuple):
    source: str  # "hook" or "record"
    kind: tuple[str, ...]  # It applies to each kind that starts like this, so () is all of them.
    path: tuple[str | Item, ...]  # () is the whole event or record.
    change: str  # "drop", "rename", "retype" or "alter"

    def __str__(self):
        path = "".join(f"[{step.type}]" if isinstance(step, Item) else f".{step}" for step in self.path)
        return f"{self.source}:{'/'.join(self.kind) or 'all'}:{path[1:]}:{self.change}"

    def applies_to(self, source, kind):
        return source == self.source and kind[: len(self.kind)] == self.kind

    @property
    def hides_hook(self):
        """Whether an event no longer comes, or no longer says which it is."""
        return self.source == "hook" and self.path in ((), (EVENT_FIELD,))


def describe(moment):
    """The source, the kind and the contents of a hook or a line."""
    if isinstance(moment, r.Hook):
        return "hook", (moment.payload.get(EVENT_FIELD) or moment.label,), moment.payload
    words = tuple(word for path in TYPE_FIELDS if isinstance(word := _at(moment.record, path), str))
    return "record", words or ("+".join(sorted(moment.record)[:2]),), moment.record


def _at(value, path):
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _item_of(value):
    word = value.get("type") if isinstance(value, dict) else None
    return Item(word if isinstance(word, str) else "")


def _fields(value, path=()):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield (*path, name), inner
            yield from _fields(inner, (*path, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, (*path, _item_of(inner)))


def all_mutations(moments):
    """The mutations, and how many alterations were left out for each reason."""
    values, kinds = defaultdict(list), defaultdict(dict)
    wholes = {}
    for moment in moments:
        if isinstance(moment, r.Hook | r.Line):
            source, kind, contents = describe(moment)
            for length in range(len(kind) + 1):
                wholes[Mutation(source, kind[:length], (), "drop")] = None
                if length and (source == "hook" or _type_fields(contents)):
                    wholes[Mutation(source, kind[:length], (), "rename")] = None
            for path, value in _fields(contents):
                values[source, kind, path].append(value)
                kinds[source, path][kind] = None
    for (source, path), having in kinds.items():
        if len(having) > 1:  # A field that several kinds share is likely to change in all of them at once.
            values[source, (), path] = [value for kind in having for value in values[source, kind, path]]
    mutations, left_out = list(wholes), defaultdict(int)
    for (source, kind, path), seen in values.items():
        mutations += [Mutation(source, kind, path, change) for change in ("drop", "rename", "retype")]
        if any(altered(path[-1], value) != value for value in seen):
            mutations.append(Mutation(source, kind, path, "alter"))
        else:
            left_out[_why_unaltered(seen)] += 1
    return mutations, dict(left_out)


def _why_unaltered(values):
    if any(isinstance(value, bool) for value in values):
        return "a flag that lies"
    if any(isinstance(value, int | float) for value in values):
        return "a number that lies"
    return "no value of its own"


def _type_fields(record):
    return [path for path in TYPE_FIELDS if isinstance(_at(record, path), str)]


def mutate(mutation, contents, label=""):
    """The contents and the label after the update, or DROPPED. What is given is left as it is."""
    if mutation.path:
        return _changed(contents, mutation.path, mutation.change), label
    if mutation.change == "drop":
        return DROPPED
    if mutation.source == "hook":
        return _changed(contents, (EVENT_FIELD,), "alter"), label and label + NEW
    return _changed(contents, _type_fields(contents)[len(mutation.kind) - 1], "alter"), label


def _changed(value, path, change):
    step, rest = path[0], path[1:]
    if isinstance(step, Item):
        if not isinstance(value, list):
            return value
        return [_changed(inner, rest, change) if _item_of(inner) == step else inner for inner in value]
    if not isinstance(value, dict) or step not in value:
        return value
    if rest:
        return value | {step: _changed(value[step], rest, change)}
    if change == "drop":
        return {name: inner for name, inner in value.items() if name != step}
    if change == "rename":
        return {name + NEW if name == step else name: inner for name, inner in value.items()}
    return value | {step: retyped(value[step]) if change == "retype" else altered(step, value[step])}


def retyped(value):
    """The same information in another JSON type."""
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
        case str():
            return {"value": value}
        case list():
            return {"items": value}
        case dict():
            return [value]
    return {}


def altered(name, value):
    """The same information in another form of the same type. A value that has no other form is returned as it is."""
    if isinstance(value, str):
        if _ISO_TIME.fullmatch(value):
            return datetime.fromisoformat(value).strftime("%a, %d %b %Y %H:%M:%S GMT")
        if value.startswith("/") and " " not in value:
            return f"file://{value}"
        if _ID_NAME.search(name):
            return f"v2:{value[::-1]}"
        return f"<text>{value}</text>" if " " in value else value and value + NEW
    if isinstance(value, int | float) and 1e9 < value < 1e10:
        return value * 1000
    if isinstance(value, int | float) and 1e12 < value < 1e13:
        return value // 1000
    return value
