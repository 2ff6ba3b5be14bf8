"""Reads a YAML file against a schema, and says where and how it is wrong.

The schema, not YAML's guess, decides each value's type. So `no`, `1.10` and `0755` stay the text that was typed.
"""

import difflib
import os
import re
import shlex
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import yaml
from msgspec import inspect

from .errors import UserError

MAX_BYTES = 1 << 20
Key = tuple[str, ...]

# json_schema.py publishes these too, so they keep to what JavaScript reads the same way.
DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9](?:_?[0-9]){0,17})"
TIME = r" *([0-9]{1,12}(?:\.[0-9]+)?|\.[0-9]+) *(ms|s|m|h|) *"
NUMBER = rf" *\$?({DIGITS}(?:\.[0-9]+)?|\.[0-9]+) *([kKM]?) *"
NOT_IN_LOCALE = "this locale cannot spell this in a file name. Use a UTF-8 one, such as LC_ALL=C.UTF-8."
TRUTH = yaml.SafeLoader.bool_values

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
_FACTORS = {"": 1, "k": 1000, "K": 1000, "M": 1_000_000}
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_NO_BREAK = "\N{NO-BREAK SPACE}"
_NO_BREAK_HINT = " There are no-break spaces, as in text copied from a web page. Replace them with plain ones."
_YAML_HINTS = {
    "'\\t'": " Indent with spaces, not tabs.",
    "expected ',' or ": " Inside [ ] or { }, put quotes around text that has ${VARIABLE}, ? or a bracket.",
    "mapping values are not allowed": " Check the indentation, and put quotes around text that has a colon.",
}
_type_info = cache(inspect.type_info)


def seconds(text: str) -> float:
    if not (match := re.fullmatch(TIME, text)):
        raise ValueError(f"{text!r} is not a time. Write it as 90, 90s, 3m or 1h.")
    return float(match[1]) * _SECONDS[match[2]]


def _number(text: str) -> Decimal:
    if not (match := re.fullmatch(NUMBER, text)):
        raise ValueError(f"{text!r} is not a number. Write it as 25, 0.5, 200k or 3M.")
    return Decimal(match[1].replace(",", "")) * _FACTORS[match[2]]


def nearest(word: str, known: Iterable[str], noun: str) -> str:
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, 1, 0.5)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Valid {noun}: {', '.join(known)}."


def can_name_a_file(text: str) -> bool:
    try:
        os.fsencode(text)
    except UnicodeError:
        return False
    return True


def unwrap(kind: inspect.Type) -> tuple[inspect.Type, dict[str, str]]:
    """The bare type, and the schema's hints on how it may be written."""
    hints: dict[str, str] = {}
    while isinstance(kind, inspect.Metadata | inspect.UnionType):
        if isinstance(kind, inspect.UnionType):
            kind = kind.types[0]  # Every union in the schema is `X | None`.
        else:
            hints, kind = hints | (kind.extra or {}), kind.type
    return kind, hints


def _takes_paths(kind: inspect.Type) -> bool:
    kind, hints = unwrap(kind)
    return _takes_paths(kind.item_type) if isinstance(kind, inspect.VarTupleType) else hints.get("form") == "path"


class Document:
    """`values` holds only the keys that the file gives, as plain dicts, tuples and scalars."""

    def __init__(self, path: Path, schema: type) -> None:
        self.path = path
        self._lines: dict[Key, int] = {}
        self.values: dict[str, Any] = self._read(self._compose(), _type_info(schema), ())

    def refuse(self, key: Key, problem: str) -> NoReturn:
        line = next((self._lines[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self._lines), 1)
        raise UserError(f"{self.path}:{line}: {'.'.join(key) + ': ' if key else ''}{problem}")

    def _compose(self) -> yaml.Node:
        text = b""
        try:
            with self.path.open("rb") as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise UserError(f"{self.path}: the file is larger than the limit of 1 MB.")
            root = yaml.compose(text, yaml.SafeLoader)
        except OSError as error:
            raise UserError(f"{self.path}: {error.strerror}.") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = next((hint for sign, hint in _YAML_HINTS.items() if sign in str(error.problem)), "")
            hint = _NO_BREAK_HINT if _NO_BREAK.encode() in text else hint
            raise UserError(f"{self.path}:{line}: this is not valid YAML: {error.problem}.{hint}") from None
        except yaml.YAMLError as error:
            raise UserError(f"{self.path}: {str(error).splitlines()[0]}. Save the file as UTF-8.") from None
        except RecursionError:
            raise UserError(f"{self.path}: the file is nested too deeply.") from None
        return root or yaml.MappingNode("", [])

    def _read(self, node: yaml.Node, kind: inspect.Type, key: Key) -> Any:  # noqa: RET503 (`refuse` raises)
        kind, hints = unwrap(kind)
        text = node.value if isinstance(node, yaml.ScalarNode) else None
        if text is not None and "none" in hints:
            if text.lower() == hints["none"] or TRUTH.get(text.lower()) is False:
                return None
            if isinstance(kind, inspect.StructType):
                if TRUTH.get(text.lower()):
                    return {}
                self.refuse(key, f"expected {hints['none']!r} or `key: value` pairs, not {text!r}.")
        try:
            match kind:
                case inspect.StructType():
                    return self._struct(node, kind, key)
                case inspect.DictType():
                    pairs = self._pairs(node, key)
                    return {name: self._read(item, kind.value_type, (*key, name)) for name, item in pairs.items()}
                case inspect.VarTupleType() if isinstance(node, yaml.SequenceNode):
                    items = {(*key, str(number)): item for number, item in enumerate(node.value, 1)}
                    self._lines |= {place: item.start_mark.line + 1 for place, item in items.items()}
                    return tuple(self._read(item, kind.item_type, place) for place, item in items.items())
                case inspect.VarTupleType() if text is not None:
                    return tuple(shlex.split(text)) if hints.get("form") == "words" else (text,)
                case _ if text is not None:
                    return _scalar(text, kind, hints)
        except ValueError as error:
            self.refuse(key, str(error))
        found = "a list" if isinstance(node, yaml.SequenceNode) else "`key: value` pairs (put text in quotes)"
        self.refuse(
            key, f"expected {'a list' if isinstance(kind, inspect.VarTupleType) else 'one value'}, not {found}."
        )

    def _struct(self, node: yaml.Node, kind: inspect.StructType, key: Key) -> dict[str, Any]:
        fields = {field.name: field for field in kind.fields}
        values = {}
        for name, item in self._pairs(node, key).items():
            if name not in fields:
                self.refuse((*key, name), f"unknown key. {nearest(name, fields, 'keys')}")
            if item.tag != _NULL or (item.value == "~" and _takes_paths(fields[name].type)):  # the home folder
                values[name] = self._read(item, fields[name].type, (*key, name))
        for field in kind.fields:
            if field.required and field.name not in values:
                self.refuse((*key, field.name), "this key is required.")
        return values

    def _pairs(self, node: yaml.Node, key: Key) -> dict[str, yaml.Node]:
        if node.tag == _NULL:
            return {}
        if not isinstance(node, yaml.MappingNode):
            self.refuse(key, "expected `key: value` pairs, with a space after each colon.")
        inherited: dict[str, yaml.Node] = {}
        own: dict[str, yaml.Node] = {}
        for name, item in node.value:
            if name.tag == _MERGE:
                for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if (
                        source.end_mark.index >= node.end_mark.index
                        and source.start_mark.index <= node.start_mark.index
                    ):
                        self.refuse(key, "this merges itself.")
                    inherited = self._pairs(source, key) | inherited
                continue
            if not isinstance(name, yaml.ScalarNode):
                self.refuse(key, "a key must be plain text.")
            if _NO_BREAK in name.value:
                self._lines[(*key, name.value)] = name.start_mark.line + 1
                self.refuse((*key, name.value), _NO_BREAK_HINT.strip())
            first = self._lines.get((*key, name.value))
            self._lines[(*key, name.value)] = name.start_mark.line + 1
            if name.value in own:
                self.refuse((*key, name.value), f"this key is repeated; it is also on line {first}.")
            own[name.value] = item
        return inherited | own


def _scalar(text: str, kind: inspect.Type, hints: dict[str, str]) -> Any:
    match kind:
        case inspect.LiteralType():
            if text not in kind.values:
                raise ValueError(f"{text!r} is not known. {nearest(text, map(str, kind.values), 'values')}")
        case inspect.BoolType():
            if text.lower() not in TRUTH:
                raise ValueError(f"expected true or false, not {text!r}.")
            return TRUTH[text.lower()]
        case inspect.IntType() | inspect.FloatType():
            number = seconds(text) if hints["form"] == "time" else _number(text)
            if kind.gt is not None and number <= kind.gt:
                raise ValueError("this must be more than zero.")
            if isinstance(kind, inspect.FloatType):
                return float(number)
            if number != round(number):
                raise ValueError(f"expected a whole number, not {text!r}.")
            return round(number)
    if "\0" in text:
        raise ValueError("this text contains a NUL character.")
    if hints.get("form") == "path" and not can_name_a_file(text):
        raise ValueError(NOT_IN_LOCALE)
    return text
