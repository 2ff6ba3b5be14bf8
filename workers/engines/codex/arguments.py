"""Reads the agent's command line, and takes out of it what a restart must not do again."""

from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from ....config.team import Agent
from ..common.once import Grammar
from ..common.options import given_words, has_option, option_values, split_options

_CHOOSING = ("--last", "--all", "--include-non-interactive")  # These belong to `resume` and `fork`.
_IMAGES = ("-i", "--image")
_FOLDER = ("-C", "--cd")
GRAMMAR = Grammar(
    "codex",
    flags=(
        *_CHOOSING,
        "--approve-for-me",
        "--cloud",
        "--dangerously-bypass-approvals-and-sandbox",
        "--dangerously-bypass-hook-trust",
        "--no-alt-screen",
        "--no-daemon",
        "--oss",
        "--search",
        "--strict-config",
        "--worktree",
        "--yolo",
    ),
    lists=_IMAGES,
)


def last_value(agent: Agent, *names: str) -> str | None:
    return next(reversed(option_values(agent.args, *names)), None)


def makes_worktree(agent: Agent) -> bool:
    return has_option(given_words(agent), "--worktree")


def working_folder(agent: Agent) -> Path:
    """Where the conversation starts, or what its worktree is a copy of."""
    return Path(agent.cwd, last_value(agent, *_FOLDER) or "").resolve()


def afresh(agent: Agent) -> Agent:
    return GRAMMAR.afresh(agent, _CHOOSING, subcommands=("resume", "fork"))


def for_restart(agent: Agent, folder: Path | None) -> Agent:
    """Without a first prompt and its images, `resume` or `fork`. With a folder, it goes there and makes no worktree."""
    placing = (*_FOLDER, "--worktree") if folder else ()
    agent = GRAMMAR.without(agent, (*_CHOOSING, *_IMAGES, *placing), prompt=True)
    # Without `--cd`, Codex asks which folder to use whenever the conversation was last in another.
    return replace(agent, args=(*agent.args, "--cd", str(folder))) if folder else agent


def first_prompt(agent: Agent) -> list[str]:
    """The words that give its first prompt and images after `resume ID`. A subcommand's words are no prompt."""
    agent = GRAMMAR.gathered(agent)
    plain = list((Counter(agent.args) - Counter(("--", *GRAMMAR.without(agent, prompt=True).args))).elements())
    if len(plain) != 1 or plain[0] in ("resume", "fork"):
        return []
    images = [word for option in split_options(agent.args) if option.name in _IMAGES for word in option.words]
    return [*images, "--", *plain]


def with_flags(args: tuple[str, ...], flags: list[str]) -> list[str]:
    """The flags go last, so that they outrank the agent's own, but before a `--`."""
    end = args.index("--") if "--" in args else len(args)
    return [*args[:end], *flags, *args[end:]]
