"""An agent's real launch, prepared in a replica of the owner's settings and folders.

Preparing a launch may ask the engine things, and it then writes to its home. Trying its sandbox makes mount points
in every writable folder. Neither may happen among the owner's files.
"""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from ...config.team import Folders
from ...workers.engines.base import Engine
from ...workers.engines.facts import Launch, Limits
from .isolation import Scratch, inherited

_QUOTED_PATH = re.compile(r"""(?<=["'])/[^"'\n]*(?=["'])""")


class Replica:
    def __init__(self, engine: Engine, scratch: Scratch) -> None:
        self._engine, self._scratch, self._cwd = engine, scratch, Path(engine.setup.agent.cwd)

    def launch(self) -> Launch | None:
        """Starts nothing. None for an engine that cannot be given another home."""
        setup, scratch = self._engine.setup, self._scratch
        if not (rehearsal := self._engine.rehearse(scratch.home, scratch.dead_end)):
            return None
        self._copy_settings(rehearsal.env)
        agent, folders, limits = setup.agent, setup.agent.folders, setup.limits
        agent = replace(
            agent,
            command=(agent.command[0], *map(self._argument, agent.command[1:])),
            args=tuple(map(self._argument, agent.args)),
            cwd=self._stand_in(agent.cwd),
            folder=agent.folder and self._stand_in(agent.folder),
            folders=folders
            and Folders(self._stand_ins(folders.read), folders.write and self._stand_ins(folders.write)),
        )
        if limits:
            paths = map(self._stand_ins, (limits.no_read, limits.no_write, limits.read, limits.write))
            limits = Limits(*paths, confined=limits.confined)
        env = scratch.env | inherited(setup.env) | rehearsal.env
        return type(self._engine)(replace(setup, agent=agent, limits=limits, env=env)).launch()

    def _copy_settings(self, variables: dict[str, str]) -> None:
        """A rehearsal shows which files hold an engine's settings, and which variables move them."""
        home, real = self._scratch.home, self._engine.setup.env
        moved = {Path(value): real[name] for name, value in variables.items() if real.get(name)}
        moved.setdefault(home, real.get("HOME") or str(Path.home()))
        for file in [file for file in home.rglob("*") if file.is_file()]:
            top = next(folder for folder in file.parents if folder in moved)
            owners = self._cwd / moved[top] / file.parent.relative_to(top)
            for original in owners.glob(f"*{file.name}"):  # with its variants, such as work.config.toml
                self._copy(original, file.with_name(original.name))
            for project in (self._cwd, *self._cwd.parents):
                if (original := project / file.relative_to(home)).parent != owners and os.path.isfile(original):
                    self._copy(original, Path(self._stand_in(str(original.parent)), original.name))
        for project in (self._cwd, *self._cwd.parents):
            if os.path.exists(project / ".git"):  # Engines find a project's settings by it.
                Path(self._stand_in(str(project)), ".git").mkdir(exist_ok=True)

    def _copy(self, original: Path, copy: Path) -> None:
        if original.is_file():
            copy.write_bytes(os.fsencode(self._text(os.fsdecode(original.read_bytes()))))

    def _text(self, text: str) -> str:
        return _QUOTED_PATH.sub(lambda path: self._stand_in(path[0]) if os.path.isdir(path[0]) else path[0], text)

    def _argument(self, word: str) -> str:
        """A file that it names is only read, so that stays where it is."""
        option, equals, value = word.rpartition("=")
        if os.path.isfile(self._cwd / value):
            return f"{option}{equals}{self._cwd / value}"
        return self._text(word)

    def _stand_ins(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self._stand_in, paths))

    def _stand_in(self, path: str) -> str:
        """An empty stand-in for a file or folder."""
        if Path(path).is_relative_to(self._scratch.root):
            return path
        stand_in = self._scratch.root / "replica" / os.path.normpath(path).lstrip("/")
        stand_in.parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(path):
            stand_in.mkdir(exist_ok=True)
        elif os.path.exists(path):
            stand_in.touch()
        return str(stand_in)
