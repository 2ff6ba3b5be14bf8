"""Finds the tool call that a request is about. Pure."""

from ..engines.facts import Call

_REMEMBERED = 200


class OpenCalls:
    """No engine's request has its call's id, which the later hooks and records go by. The pre-tool hook had it."""

    def __init__(self) -> None:
        self._calls: list[Call] = []
        self._twins: list[str] = []  # the keys of calls that a request could not tell apart

    def add(self, call: Call) -> None:
        self._calls = [*self._calls[1 - _REMEMBERED :], call]

    def remove(self, key: str) -> None:
        self._calls = [call for call in self._calls if call.key != key]

    def take(self, asked: Call) -> Call:
        """The call that a request is about, under its id if that can be found."""
        found = [call for call in self._calls if (call.key == asked.key and has_own_id(call)) or are_alike(call, asked)]
        if not found:
            return asked
        if len(found) > 1:
            self._twins = [*self._twins, *(call.key for call in found)][-_REMEMBERED:]
        self._calls.remove(found[0])
        return found[0]

    def is_certain(self, taken: Call) -> bool:
        """Whether a result with this call's key can only be that of its request."""
        return has_own_id(taken) and taken.key not in self._twins


def has_own_id(call: Call) -> bool:
    return call.key != call.name and not call.key.startswith(f"{call.name}:")


def are_alike(one: Call, other: Call) -> bool:
    return (one.name, one.input) == (other.name, other.input)
