"""Prepares an agent's real launch in a replica of the owner's settings and folders.

Preparing a launch may ask the engine things, and it then writes to its home. Trying its sandbox makes mount points
in every writable folder. Neither may happen among the owner's files.
"""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from ...config.git_repository import find_repository
from ...config.team import Agent, Folders
from ...workers.engines.facts import Launch, Limits
from ...workers.engines.fault_guard import GuardedEngine
from .isolation import Scratch, inherited
from .trial import bare_engine

_QUOTED_PATH = re.compile(r"""(?<=["'])/[^"'\n]*(?=["'])""")


class Replica:
    def __init__(self, engine: GuardedEngine, scratch: Scratch) -> None:
        self._engine, self._scratch, self._cwd = engine, scratch, Path(engine.setup.agent.cwd)

    def launch(self, limits: Limits | None) -> Launch | None:
        """This starts no agent. It returns None for an engine that cannot be given another home."""
        setup, scratch = self._engine.setup, self._scratch
        if not (mock := bare_engine(setup.agent, scratch.home).mock):
            return None
        rehearsal = mock.rehearse(scratch.home, scratch.dead_end)
        self._copy_settings(rehearsal.env)
        self._mark_repository()
        env = scratch.env | inherited(setup.env) | rehearsal.env
        engine = GuardedEngine(self._engine.traits, replace(setup, agent=self._moved_agent(setup.agent), env=env))
        return engine.launch(limits and self._moved_limits(limits))

    def _copy_settings(self, variables: dict[str, str]) -> None:
        """A rehearsal shows which files hold an engine's settings, and which variables move them."""
        home, real_env = self._scratch.home, self._engine.setup.env
        real_folders = {Path(value): real_env[name] for name, value in variables.items() if real_env.get(name)}
        real_folders.setdefault(home, real_env.get("HOME") or str(Path.home()))
        for file in [file for file in home.rglob("*") if file.is_file()]:
            top = next(folder for folder in file.parents if folder in real_folders)
            owners_folder = self._cwd / real_folders[top] / file.parent.relative_to(top)
            for original in owners_folder.glob(f"*{file.name}"):  # Variants such as work.config.toml come too.
                self._copy(original, file.with_name(original.name))
            for project in (self._cwd, *self._cwd.parents):
                original = project / file.relative_to(home)
                if original.parent != owners_folder and os.path.isfile(original):
                    self._copy(original, Path(self._placeholder(str(original.parent)), original.name))

    def _copy(self, original: Path, copy: Path) -> None:
        """Bytes that are not UTF-8 are copied as they are."""
        if original.is_file():
            copy.write_bytes(os.fsencode(self._moved_text(os.fsdecode(original.read_bytes()))))

    def _mark_repository(self) -> None:
        """Engines look for a project's settings up to the top of its repository."""
        if repository := find_repository(self._cwd):
            marker = Path(self._placeholder(str(repository.work_tree)), ".git")
            marker.mkdir(exist_ok=True)
            (marker / "HEAD").write_text("ref: refs/heads/main\n")

    # Each of these returns its argument with the owner's paths changed to their placeholders.

    def _moved_agent(self, agent: Agent) -> Agent:
        folders = agent.folders
        if folders:
            folders = Folders(self._moved_paths(folders.read), folders.write and self._moved_paths(folders.write))
        return replace(
            agent,
            command=(agent.command[0], *map(self._moved_argument, agent.command[1:])),
            args=tuple(map(self._moved_argument, agent.args)),
            cwd=self._placeholder(agent.cwd),
            folder=agent.folder and self._placeholder(agent.folder),
            folders=folders,
        )

    def _moved_limits(self, limits: Limits) -> Limits:
        paths = map(self._moved_paths, (limits.no_read, limits.no_write, limits.read, limits.write))
        return Limits(*paths, confined=limits.confined)

    def _moved_argument(self, word: str) -> str:
        """A file that it names is only read, so that stays where it is."""
        option, equals, value = word.rpartition("=")
        if os.path.isfile(self._cwd / value):
            return f"{option}{equals}{self._cwd / value}"
        return self._moved_text(word)

    def _moved_text(self, text: str) -> str:
        return _QUOTED_PATH.sub(lambda path: self._placeholder(path[0]) if os.path.isdir(path[0]) else path[0], text)

    def _moved_paths(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self._placeholder, paths))

    def _placeholder(self, path: str) -> str:
        """Make an empty file or folder in the replica to take the place of the owner's."""
        if Path(path).is_relative_to(self._scratch.root):
            return path
        placeholder = self._scratch.root / "replica" / os.path.normpath(path).lstrip("/")
        placeholder.parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(path):
            placeholder.mkdir(exist_ok=True)
        elif os.path.exists(path):
            placeholder.touch()
        return str(placeholder)
