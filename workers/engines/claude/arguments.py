"""Chooses the conversation and the folder for a run, and leaves out the arguments that have already acted."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ....config.team import Agent
from ..common.conversations import UUID, has_messages
from ..common.once import Grammar
from ..common.options import split_options
from ..facts import Setup
from .conversations import Conversations, last_worktree

GRAMMAR = Grammar(
    "claude",
    flags=(
        *("--continue", "-c", "--fork-session", "--init", "--maintenance", "--tmux"),
        *("--allow-dangerously-skip-permissions", "--dangerously-skip-permissions", "--restricted"),
        *("--ax-screen-reader", "--bare", "--brief", "--chrome", "--no-chrome", "--disable-slash-commands"),
        *("--exclude-dynamic-system-prompt-sections", "--ide", "--safe-mode", "--strict-mcp-config", "--verbose"),
    ),
    lists=(
        *("--add-dir", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--tools"),
        *("--betas", "--channels", "--dangerously-load-development-channels", "--file", "--mcp-config"),
    ),
)
_RESUMING = ("--resume", "-r", "--continue", "-c", "--from-pr", "--teleport")
CHOOSING = (*_RESUMING, "--session-id", "--fork-session", "--resume-session-at")
_OPENING = ("--name", "-n", "--file", "--prefill", "--init", "--maintenance")  # These begin a conversation.
_WORKTREE = ("--worktree", "-w", "--tmux")
ONCE = (*CHOOSING, *_OPENING, *_WORKTREE)
_WITH_PATHS = (
    *("--add-dir", "--mcp-config", "--plugin-dir", "--debug-file"),
    *("--system-prompt-file", "--append-system-prompt-file"),
)


class Choice(NamedTuple):
    agent: Agent  # with this run's `command` and `args`
    conversation: str | None = None  # its id, if that is known before the engine starts
    resumed: bool = False
    cwd: str | None = None


def choose(setup: Setup, conversations: Conversations) -> Choice:
    agent, wanted = setup.agent, setup.conversation
    if wanted is None and _has(agent, CHOOSING):  # The agent's own arguments choose its first conversation.
        return Choice(agent, resumed=_has(agent, _RESUMING))
    agent = GRAMMAR.without(agent, CHOOSING)
    later = agent if setup.just_adopted else GRAMMAR.without(agent, _OPENING, prompt=True)
    if wanted and not UUID.fullmatch(wanted):  # It is a conversation's name.
        return Choice(_with(later, f"--resume={wanted}"), resumed=True)
    if wanted and has_messages(file := conversations.file(wanted)):
        return _resumed_in_its_folder(Choice(_with(later, "--resume", wanted), wanted, True), setup.folder, file)
    # An id whose file holds no message can be neither resumed nor used again.
    new = wanted if wanted and not conversations.file(wanted).exists() else str(uuid.uuid4())
    return _begun_in(Choice(_with(agent, "--session-id", new), new), setup.folder)


def _resumed_in_its_folder(choice: Choice, folder: str | None, transcript: Path) -> Choice:
    if folder:  # Left to find its own way back, the engine may decline, and carry on in the main checkout.
        return _started_in(choice, folder)
    worktree = last_worktree(transcript)
    if worktree is None or (worktree and not os.path.isdir(worktree)):  # It has none, so it may make one.
        return choice
    return choice._replace(agent=GRAMMAR.without(choice.agent, _WORKTREE))


def _begun_in(choice: Choice, folder: str | None) -> Choice:
    if not folder:
        return choice
    if Path(folder).parent.parts[-2:] == (".claude", "worktrees"):  # The engine enters this again by its name.
        name = Path(folder).name.replace("+", "/")
        return choice._replace(agent=_with(GRAMMAR.without(choice.agent, _WORKTREE), f"--worktree={name}"))
    return _started_in(choice, folder)


def _started_in(choice: Choice, folder: str) -> Choice:
    agent = GRAMMAR.without(choice.agent, _WORKTREE)
    return choice._replace(agent=replace(agent, args=tuple(_with_absolute_paths(agent))), cwd=folder)


def _with_absolute_paths(agent: Agent) -> Iterator[str]:
    def absolute(value: str) -> str:
        return path if os.path.exists(path := os.path.join(agent.cwd, value)) else value

    for option in split_options(agent.args):
        if option.name not in _WITH_PATHS:
            yield from option.words
        elif option.attached:
            yield from (f"{option.name}={absolute(option.attached)}", *option.following)
        else:
            yield from (option.name, *map(absolute, option.following))


def _has(agent: Agent, options: tuple[str, ...]) -> bool:
    return GRAMMAR.without(agent, options) != GRAMMAR.without(agent)


def _with(agent: Agent, *words: str) -> Agent:
    return replace(agent, args=(*words, *agent.args))
