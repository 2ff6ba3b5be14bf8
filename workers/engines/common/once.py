"""Takes out of an agent's command line what must act only once, such as a first prompt or making a worktree."""

import os
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ....config.team import Agent
from .options import Option, split_options, without_options


class Grammar(NamedTuple):
    """What tells a prompt from an option's value. An option that is not listed takes one value, or none."""

    program: str  # the usual name of the engine's executable
    flags: Collection[str] = ()  # These take no value.
    lists: Collection[str] = ()  # These take every word up to the next option.

    def without(self, agent: Agent, options: Collection[str] = (), prompt: bool = False) -> Agent:
        """The agent without these options and their values, in `command` and in `args`.

        With `prompt`, every word that belongs to no option goes too: a first prompt, or a subcommand.
        """
        args = self._rest(agent.args, options, prompt)
        if (start := first_own_word(agent.command, self.program)) is None:
            # A wrapper hides the engine, and its short options and plain words may be its own.
            long = [name for name in options if name.startswith("--")]
            flags, valued = [n for n in long if n in self.flags], [n for n in long if n not in self.flags]
            return replace(agent, command=tuple(without_options(agent.command, valued, flags)), args=args)
        own = agent.command[start:]
        if own and agent.args and own[-1].startswith("-") and not agent.args[0].startswith("-"):
            # The option at the end of `command` may have its value in `args`.
            return replace(agent, command=agent.command[:start], args=self._rest([*own, *agent.args], options, prompt))
        return replace(agent, command=(*agent.command[:start], *self._rest(own, options, prompt)), args=args)

    def afresh(self, agent: Agent, options: Collection[str], subcommands: Collection[str] = ()) -> Agent:
        """The agent without these options, and without one of these subcommands and the plain words after it."""
        words = self.gathered(agent).args
        plain = (word for option in split_options(words) for word in option.words[self._length(option) :])
        return self.without(agent, options, prompt=next(plain, None) in subcommands)

    def gathered(self, agent: Agent) -> Agent:
        """The agent with the engine's own arguments all in `args`, so that `command` can run a subcommand."""
        start = first_own_word(agent.command, self.program) or len(agent.command)
        return replace(agent, command=agent.command[:start], args=(*agent.command[start:], *agent.args))

    def _rest(self, words: Sequence[str], options: Collection[str], prompt: bool) -> tuple[str, ...]:
        leading: list[str] = []
        kept: list[str] = []
        for option in split_options(words):
            own = self._length(option)
            if option.name not in options:
                kept += option.words[:own] if prompt else option.words
            elif not prompt:  # Left in place, these words could become the value of the option before them.
                leading += option.words[own:]
        first = next((index for index, word in enumerate(kept) if word.startswith("-")), len(kept))
        return (*kept[:first], *leading, *kept[first:])

    def _length(self, option: Option) -> int:
        """How many of its words are the option and its values."""
        if option.name in ("", "--"):
            return 0
        if option.name in self.flags or option.attached is not None:
            return 1
        return len(option.words) if option.name in self.lists else 2


def first_own_word(command: Sequence[str], program: str) -> int | None:
    """Where the engine's own arguments start in `command`, after any wrapper. None if no word names the engine."""
    for index, word in enumerate(command):
        name = os.path.splitext(os.path.basename(re.sub(r"(?<=.)@[^/]*$", "", word)))[0]
        # In `sudo -u claude claude` or `env DIR=/x/claude claude`, the first one is not the program.
        is_followed_by_it = command[index + 1 : index + 2] == command[index : index + 1]
        is_folder = os.path.isabs(word) and os.path.isdir(word)
        if name == program and not ("=" in word or is_followed_by_it or is_folder):
            return index + 1
    return None


def anchored(command: Sequence[str], cwd: str) -> list[str]:
    """The command with its relative paths to files made absolute, so that it runs from any folder."""

    def anchor(index: int, word: str) -> str:
        is_looked_up = "/" not in word and (index == 0 or "." not in word)
        path = os.path.join(cwd, word)
        return os.path.normpath(path) if not is_looked_up and os.path.isfile(path) else word

    return [anchor(index, word) for index, word in enumerate(command)]
