"""Pairs tool calls with their results, for engines that record the two apart."""

from collections.abc import Callable, Iterator
from typing import Any

from ....config.errors import UserError
from ..deeds import Deed, Ran, Used, Wrote
from ..facts import Access, Call


def files_written(access: Callable[[Call], Access], tool: str, arguments: Any) -> tuple[str, ...]:
    """A model can make a call that names no file, and that writes none."""
    try:
        paths = access(Call("", tool, arguments)).writes
        "".join(paths)  # This fails unless each is text.
        return paths
    except (LookupError, TypeError, ValueError, AttributeError, UserError):
        return ()


class OpenCalls(dict[str, Ran | tuple[Wrote, str]]):
    """By key: a command, or a write with its tool's name. Either waits here for its result."""

    def give_up(self) -> Iterator[Deed]:
        """At the end of the file, where what is left never had a result."""
        for call in self.values():
            yield call if isinstance(call, Ran) else wrote_if(False, *call)


def wrote_if(succeeded: bool, write: Wrote, tool: str) -> Deed:
    return write if succeeded else Used(write.key, write.at, tool)
