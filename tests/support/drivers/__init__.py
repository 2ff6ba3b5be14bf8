"""What the conformance suite must know to work one real engine. Each module here defines `DRIVER`."""

import importlib
import pkgutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pytest

from inview.workers.mock.script import Answer, Step


@dataclass
class Place:
    """One agent before it starts. The home is already filled by `MockSetup.rehearse`; a driver may change it."""

    home: Path
    folder: Path
    config: dict  # the agent's entry in inview.yaml; `args` and `env` are always present


@dataclass
class Habits:
    """What a lived-in home holds, and what the engine does there with no inview. Paths are relative to the home."""

    login: str  # the file that holds the secret
    dotfiles: tuple[str, ...]  # files and folders that the test moves to `dotfiles/`, leaving links
    writes: tuple[str, ...]  # fnmatch patterns for the files that the engine adds
    rewrites: tuple[str, ...] = ()  # JSON files that the engine adds to; one behind a link is `dotfiles/...`
    backups: tuple[str, ...] = ()  # fnmatch patterns for the engine's own copies of a file with the secret
    private_copies: tuple[str, ...] = ()  # glob patterns, in the state folder, for copies that the engine must be given


class Driver:
    preset: str
    lacks: ClassVar[dict[str, str]] = {}  # tests of a feature that the engine does not have, with the reason
    env: ClassVar[dict[str, str]] = {}  # for every agent, beside its rehearsal's
    has_vim_mode = True
    has_screen_reader_mode = True
    # Typed into the input box, each followed by Enter.
    clear = "/clear"
    compact = "/compact"
    slash_command: str  # runs at once, with no model call and no dialog
    shortest_limit = 8  # seconds to a reset that the engine does not simply wait for
    id_shown = None  # how much of a conversation id is in the command that resumes it; None is all
    answerable = False  # `inview answer` settles its permission requests.
    answers_expire = False  # It stops waiting for the hook within minutes.
    denies_all = False  # Denying one request denies those that wait behind it.
    prompt_shows = "Yes"  # text that is on the screen only at its permission prompt for a command
    # Keys.
    escape = b"\x1b"
    approve = b"\r"  # at a permission prompt
    refuse = b"\x1b"  # at a permission prompt
    trust = b"\r"  # at the trust dialog
    erase = b"\x15"  # empties the input box
    line_start = b"\x01"
    line_end = b"\x05"

    def missing_mode(self, set_up) -> str | None:
        if set_up.vim and not self.has_vim_mode:
            return "vim mode"
        if set_up.screen_reader and not self.has_screen_reader_mode:
            return "screen reader mode"
        return None

    def vim_mode(self, place: Place) -> None:
        """Turn vim editing on, as the owner would."""
        raise NotImplementedError

    def in_normal_mode(self, actor) -> bool:
        """Whether the screen shows that the input box is in vim's normal mode."""
        raise NotImplementedError

    def screen_reader_mode(self, place: Place) -> None:
        """Turn screen reader mode on, as the owner would."""
        raise NotImplementedError

    def choose_to_approve(self, actor) -> None:
        """Select "Yes" at a permission prompt, if the engine has not done so."""

    def before_typing(self, actor) -> None:
        """Wait for the input box, if the engine hides it and drops keys while a slash command runs."""

    def run_as_owner(self, actor, command: str) -> None:
        """Type the owner's own shell command."""
        self.before_typing(actor)
        actor.press(b"!")
        time.sleep(0.3)  # or the engine takes the mode key for part of a paste
        actor.type(command)

    def after_owner_command(self, actor) -> None:
        """Get back to the ordinary input box."""

    def auto_approve(self, place: Place) -> None:
        """Approve every tool, with the engine's sandbox off. Without this, the engine's default mode applies."""
        raise NotImplementedError

    def untrusted(self, place: Place) -> None:
        """Make the engine open at its trust dialog."""
        raise NotImplementedError

    def trust_repository(self, place: Place, root: Path) -> None:
        """The owner has trusted the whole repository that the agent's folder is in."""

    def hooks_off(self, place: Place) -> str:
        """Use a real switch that silently turns hooks off. Returns text that the card's cause must contain."""
        raise NotImplementedError

    def owner_hooks(self, place: Place, on_prompt: str, on_stop: str) -> None:
        """Put the owner's own hooks, two shell commands, in the owner's settings."""
        raise NotImplementedError

    def live_in(self, place: Place, server: list[str], secret: str) -> Habits:
        """After `owner_hooks`, add a login, comments where the format allows them, and the MCP server `owners`.

        `server` is its command. The secret goes in the login, and in that server's variables.
        """
        raise NotImplementedError

    def continue_alone(self, conversation: str, prompt: str) -> list[str]:
        """The command with which the engine takes one more turn of a conversation, with no terminal and no inview."""
        raise NotImplementedError

    def hide_transcripts(self, place: Place) -> None:
        """Make the transcript unreadable to inview, or of an unknown format, while the engine still works."""
        raise NotImplementedError

    def shell(self, command: str) -> tuple[str, object]:
        """A tool call that runs a command, waits for all of it, and needs approval in the default mode."""
        raise NotImplementedError

    def two_at_once(self, first: str, second: str) -> list[Step]:
        """The steps that ask to run two commands at once, or else with no turn of the model in between."""
        return [Answer(calls=(self.shell(first), self.shell(second)))]

    def ask_about_writes(self, place: Place) -> None:
        """Make a write in the agent's folder need approval, if it needs none by default."""

    def allow_questions(self, place: Place) -> None:
        """Give the model its tool for questions, if it lacks that by default."""

    def question(self, text: str, *options: str) -> list[Step]:
        """The steps that put a question to the owner in a dialog."""
        pytest.skip(f"{self.preset} has no such dialog")

    def read(self, path: Path) -> tuple[str, object]:
        """A tool call that reads a whole file."""
        raise NotImplementedError

    def read_in_parts(self, path: Path) -> tuple[tuple[str, object], ...]:
        """The calls that read a file too long for one."""
        return (self.read(path),)

    def team_tool(self, name: str, arguments: dict, server: str = "inview") -> list[Step]:
        """The steps that call a tool of an MCP server."""
        raise NotImplementedError

    def subagent(self, model, command: str) -> list[Step]:
        """The steps that start a subagent which runs `command`. Scripts the subagent on `model`."""
        raise NotImplementedError

    def oddities(self) -> list[Step]:
        """Healthy calls that get no hook, or a late one: invalid, unknown, queued and wrapped."""
        raise NotImplementedError

    def failed_turn(self) -> list[Step]:
        """Enough API errors for the engine to give the turn up. The test drops those that are left."""
        return [Answer("Bad request.", status=400)] * 30

    def usage_limit(self, resets_at: float) -> list[Step]:
        """The steps after which the engine gives a turn up for the account's usage limit."""
        return [Answer("Usage limit reached.", status=429, resets_at=resets_at)]


def all_drivers() -> list[Driver]:
    return [importlib.import_module(f".{info.name}", __name__).DRIVER for info in pkgutil.iter_modules(__path__)]
