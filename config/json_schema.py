"""The JSON Schema of inview.yaml, for editors. Each case mirrors one in `Document._read`."""

from collections.abc import Iterable
from typing import Any

from msgspec import inspect

from .document import DIGITS, NUMBER, TIME, TRUTH, unwrap
from .schema import ConfigFile

Schema = dict[str, Any]

_NULL: Schema = {"type": "null"}
_TEXT: Schema = {"type": ["string", "number", "boolean", "null"]}  # The loader takes any scalar as it was typed.
_WHOLE = (
    rf" *\$?(?:{DIGITS}|(?=\.))"
    r"(?:(?:\.0+)? *|(?:\.[0-9]{1,3}0*)? *[kK]|(?:\.[0-9]{1,6}0*)? *M) *"
)


def json_schema() -> Schema:
    root = inspect.type_info(ConfigFile)
    assert isinstance(root, inspect.StructType)
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "inview.yaml"} | _struct(root)


def _struct(kind: inspect.StructType) -> Schema:
    properties = {}
    for field in kind.fields:
        # A key with no value counts as left out.
        properties[field.name] = {"anyOf": _or_null(_forms(field.type), not field.required)}
        if isinstance(field.default, str | int | float):
            properties[field.name]["default"] = field.default
    required = [field.name for field in kind.fields if field.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _or_null(forms: list[Any], may_be_null: bool) -> list[Any]:
    return [*forms, _NULL] if may_be_null else forms


def _forms(kind: inspect.Type) -> list[Schema]:
    kind, hints = unwrap(kind)
    if "none" not in hints:
        return _plain_forms(kind, hints)
    truths = (False, True) if isinstance(kind, inspect.StructType) else (False,)
    words = {hints["none"], *(word for word, truth in TRUTH.items() if truth in truths)}
    return [*_plain_forms(kind, hints), {"enum": [hints["none"], *truths]}, _any_case(sorted(words))]


def _plain_forms(kind: inspect.Type, hints: dict[str, str]) -> list[Schema]:
    match kind:
        case inspect.StructType():
            return [_struct(kind)]
        case inspect.DictType():
            value = unwrap(kind.value_type)[0]
            may_be_empty = isinstance(value, inspect.StructType) and not any(field.required for field in value.fields)
            return [{"type": "object", "additionalProperties": {"anyOf": _or_null(_forms(value), may_be_empty)}}]
        case inspect.VarTupleType():
            return [{"type": "array", "items": {"anyOf": _forms(kind.item_type)}}, _TEXT]
        case inspect.LiteralType():
            return [{"enum": list(kind.values)}]
        case inspect.BoolType():
            return [{"type": "boolean"}, _any_case(TRUTH)]
        case inspect.IntType() | inspect.FloatType():
            whole = isinstance(kind, inspect.IntType)
            number = {"type": "integer" if whole else "number", "minimum" if kind.gt is None else "exclusiveMinimum": 0}
            pattern = TIME if hints["form"] == "time" else _WHOLE if whole else NUMBER
            not_zero = "" if kind.gt is None else "(?=.*[1-9])"
            return [number, {"type": "string", "pattern": f"^{not_zero}{pattern}$"}]
        case inspect.StrType():
            return [_TEXT]
    raise TypeError(f"The config has no written form for {kind}.")


def _any_case(words: Iterable[str]) -> Schema:
    patterns = ("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
    return {"type": "string", "pattern": f"^(?:{'|'.join(patterns)})$"}
