"""Turns what an engine sends or writes into typed structs, and tolerates what an engine update may change."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, TypeVar, get_args

import msgspec

from .facts import Json


class Payload(msgspec.Struct, frozen=True):
    """Part of a hook event or a transcript record. Unknown fields are ignored, and a null counts as absent.

    A field with no default must be there. One with a default is left out if its shape has changed, unless it is listed
    in `essential` because its default would let something through unchecked.
    """

    essential: ClassVar[frozenset[str]] = frozenset()


PayloadT = TypeVar("PayloadT", bound=Payload)


def decode(raw: Any, kind: type[PayloadT], report: Callable[[str], object]) -> PayloadT:
    """Raises ValidationError if a needed field is missing or wrong. `report` is told of each that was left out."""
    try:
        return msgspec.convert(raw, kind)
    except msgspec.ValidationError:
        left_out: list[str] = []
        payload = msgspec.convert(_without_odd_fields(raw, kind, left_out), kind)
    for name in left_out:
        report(f"The engine's `{name}` field has a shape that inview does not know, so inview ignores it.")
    return payload


@contextlib.contextmanager
def apart(what: str, report: Callable[[str], object]) -> Iterator[None]:
    """For a part whose loss must not take the rest with it, such as a record's token counts or a whole hook."""
    try:
        yield
    except msgspec.ValidationError as error:
        report(f"inview could not read {what}: {error}.")


def _without_odd_fields(raw: Any, kind: type[Payload], left_out: list[str]) -> Any:
    if not isinstance(raw, dict):
        return raw
    kept = dict(raw)
    for field in msgspec.structs.fields(kind):
        name = field.encode_name
        if name not in kept or _fits(kept[name], field.type):
            continue
        if inner := next(filter(_is_payload, (field.type, *get_args(field.type))), None):
            kept[name] = _without_odd_fields(kept[name], inner, left_out)
        if kept[name] is None:
            del kept[name]
        elif not (_fits(kept[name], field.type) or field.required or field.name in kind.essential):
            del kept[name]
            left_out.append(name)
    return kept


def _is_payload(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Payload)


def _fits(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def decode_json(data: bytes) -> Json:
    """msgspec cannot do this, as it refuses the half of a surrogate pair that JavaScript leaves when it cuts a text."""
    return json.loads(data.decode(errors="replace"))
