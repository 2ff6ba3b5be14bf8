"""Keeps the agent's conversations in the owner's Gemini CLI folder, where Gemini finds them without inview.

The agent's own list holds links to them. The two lists cannot be one folder: at each start Gemini deletes every
transcript that has no turn yet, which would include that of a teammate or of the owner, waiting at its prompt.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from . import history, projects
from .moves import Mover, entries, move_behind_link, replace_link
from .paths import PROJECT_MARK, GeminiPaths


class Chats:
    def __init__(self, paths: GeminiPaths, mover: Mover, report: Callable[[str], object]) -> None:
        self._paths, self._mover, self._report = paths, mover, report
        self._empty: dict[Path, int] = {}  # These had no turn at this size.

    def prepare(self) -> None:
        paths = self._paths
        paths.chats.mkdir(mode=0o700, parents=True, exist_ok=True)
        (paths.temp / PROJECT_MARK).write_bytes(bytes(paths.project))
        if not (link := paths.temp / "chats").is_symlink() and link.is_dir():
            self.tend()  # Gemini made this folder itself, after the state folder was deleted under it.
            _move_entries(link, paths.chats)
        for chats in entries(paths.all_chats):
            temp = paths.agent_config / "tmp" / chats.name
            if chats != paths.chats and projects.is_abandoned(temp):
                _move_entries(chats, paths.chats)
                (temp / "chats").unlink(missing_ok=True)
            elif temp.is_dir():
                replace_link(temp / "chats", chats)  # The state folder may have moved.
        for link in filter(Path.is_symlink, entries(paths.chats)):
            with self._mover.trying(link):
                self._follow_rename(link)
        self.tend()

    def tend(self) -> None:
        """A nested `gemini -p` may have run in any folder, so this looks at every project in the agent's home."""
        for temp in entries(self._paths.agent_config / "tmp"):
            project = self._paths.project if temp == self._paths.temp else projects.project_of(temp)
            if not project:
                continue
            for file in own_transcripts(temp / "chats"):
                with self._mover.trying(file):
                    self._publish(file, file.relative_to(temp), project)

    def adopt(self, file: Path) -> Path:
        """Put one of the owner's conversations on the agent's list."""
        link = self._paths.temp / "chats" / file.name
        if not link.exists():
            replace_link(link, file.resolve())
            with self._mover.trying(link):
                self._follow_rename(link)
        return link

    @property
    def has_any(self) -> bool:
        """Whether the agent has ever taken a turn. A link counts even if the conversation has since been deleted."""
        files = (file for chats in entries(self._paths.all_chats) for file in chats.glob("session-*.jsonl"))
        return any(file.is_symlink() or history.has_turn(file, self._report) for file in files)

    def _publish(self, file: Path, place: Path, project: Path) -> None:
        if self._empty.get(file) == (size := file.stat().st_size):
            return
        header = history.read_header(file, self._report)
        is_remainder = bool(header and not header.session_id)
        if not (is_remainder or history.has_turn(file, self._report)):
            self._empty[file] = size
            return
        target = projects.claim_folder(self._paths.owner_config, project) / place
        if not target.exists():
            move_behind_link(file, target)
            return
        ours, theirs = file.read_bytes(), target.read_bytes()
        if is_remainder or ours.startswith(theirs):  # A remainder is what Gemini wrote after it had lost the link.
            with target.open("ab") as lines:
                lines.write(ours.removeprefix(theirs))
        elif not theirs.startswith(ours):
            self._mover.set_aside(file, target)
        replace_link(file, target)

    def _follow_rename(self, link: Path) -> None:
        """Gemini lists conversations by folder, so those of a folder that is gone move to the agent's present one."""
        file = link.readlink()
        if not (file.exists() and projects.is_abandoned(file.parent.parent)):
            return
        target = projects.claim_folder(self._paths.owner_config, self._paths.project) / "chats" / file.name
        if not target.exists():
            target.parent.mkdir(mode=0o700, exist_ok=True)
            shutil.move(file, target)
        replace_link(link, target)


def own_transcripts(folder: Path) -> list[Path]:
    """Those that are not links yet. A conversation's subagents have a folder beside it."""
    found = []
    try:
        with os.scandir(folder) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False):
                    found += own_transcripts(Path(entry))
                elif entry.is_file(follow_symlinks=False) and entry.name.endswith(".jsonl"):
                    found.append(Path(entry))
    except (FileNotFoundError, NotADirectoryError):
        pass
    return found


def _move_entries(folder: Path, to: Path) -> None:
    for entry in entries(folder):
        name = f"{entry.name}.old" if os.path.lexists(to / entry.name) else entry.name
        entry.rename(to / name)
    folder.rmdir()
