"""Reads and strips the options on an engine's command line."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ....config.team import Agent


class Option(NamedTuple):
    """An option with the words that follow it, up to the next option."""

    name: str  # empty for the words before the first option, and `--` for that word and all after it
    attached: str | None  # the value in `--name=value`, `-n=value` or `-nvalue`
    words: tuple[str, ...]  # as they were written, the option included

    @property
    def following(self) -> tuple[str, ...]:
        return self.words[1:] if self.name else self.words


def given_words(agent: Agent) -> list[str]:
    """The agent's whole command line, to search for the engine's options.

    `command` may start with a wrapper. A `--` there ends the wrapper's options and not the engine's, and a word such as
    `-ec` there is the wrapper's flags and not an option with its value.
    """
    own = (word for word in agent.command if word != "--" and not re.fullmatch(r"-[A-Za-z]{2,}", word))
    return [*own, *agent.args]


def split_options(args: Sequence[str]) -> Iterator[Option]:
    end = args.index("--") if "--" in args else len(args)
    starts = [index for index, word in enumerate(args[:end]) if index == 0 or word.startswith("-")]
    for start, stop in zip(starts, [*starts[1:], end], strict=False):
        yield Option(*_name_and_value(args[start]), tuple(args[start:stop]))
    if end < len(args):
        yield Option("--", None, tuple(args[end:]))


def _name_and_value(word: str) -> tuple[str, str | None]:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return name, value if equals else None
    if word.startswith("-"):
        return word[:2], word[2:].removeprefix("=") if word[2:] else None
    return "", None


def option_values(args: Sequence[str], *names: str) -> list[str]:
    """The value that each use of these options has, in order."""
    uses = [option for option in split_options(args) if option.name in names]
    values = (next(iter(use.following), None) if use.attached is None else use.attached for use in uses)
    return [value for value in values if value is not None]


def has_option(args: Sequence[str], *names: str) -> bool:
    return any(option.name in names for option in split_options(args))


def without_options(args: Sequence[str], options: Collection[str], flags: Collection[str] = ()) -> list[str]:
    """Each of `options` goes with its value, if it has one. `flags` take no value."""
    rest: list[str] = []
    for option in split_options(args):
        if option.name in options:
            rest += option.following[1:] if option.attached is None else option.following
        elif option.words[0] in flags:
            rest += option.following
        else:
            rest += option.words
    return rest
