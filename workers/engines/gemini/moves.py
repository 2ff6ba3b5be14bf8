"""Moves files from the agent's home to the owner's, while Gemini CLI may be writing them. Nothing is overwritten."""

import contextlib
import errno
import filecmp
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

KEPT = "kept-by-inview"


def replace_link(link: Path, target: Path) -> None:
    """The name never stops existing, so Gemini cannot make a new file under it."""
    draft = _draft_of(link)
    draft.symlink_to(target)
    try:
        draft.replace(link)
    finally:
        draft.unlink(missing_ok=True)


def copy_over(file: Path, target: Path) -> None:
    """Readers see the old contents or the new. Nobody gains access, and a dotfile manager's link at `target` stays."""
    target = target.resolve()
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = _draft_of(target)
    try:
        draft.touch(0o600)
        shutil.copyfile(file, draft)
        status, allowed = file.stat(), target.stat().st_mode if target.exists() else 0o777
        draft.chmod(status.st_mode & (allowed | 0o700) & 0o777)
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def move_behind_link(file: Path, target: Path) -> None:
    """`target` must not exist. What is appended to the file meanwhile arrives too."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        os.link(file, target.resolve())
    except FileExistsError:
        raise
    except OSError:  # The two homes are on different file systems.
        with file.open("rb") as old:
            copy_over(file, target)
            old.seek(target.stat().st_size)
            replace_link(file, target)
            if rest := old.read():
                with target.open("ab") as new:
                    new.write(rest)
    else:
        replace_link(file, target)


def move_whole(path: Path, target: Path) -> None:
    """`target` must not exist. A crash or a full disk leaves no part of a file or folder under that name."""
    try:
        path.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        if not path.is_dir() or path.is_symlink():
            copy_over(path, target)
            path.unlink()
            return
        draft = _draft_of(target)
        try:
            shutil.copytree(path, draft, symlinks=True)
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(path)


def is_same(file: Path, other: Path) -> bool:
    return other.is_file() and file.is_file() and filecmp.cmp(file, other, shallow=False)


def changed_at(file: Path) -> int:
    """0 for a file that is missing."""
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def entries(folder: Path) -> list[Path]:
    """A folder that is missing has none."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(4)}.tmp")


class Mover:
    """Deals with the moves that cannot be made, and tells the owner of each."""

    def __init__(self, owner_config: Path, agent: str, tell: Callable[[str], object]) -> None:
        self._kept = owner_config / KEPT / f"{agent}-{time.strftime('%Y%m%d-%H%M%S')}"
        self._tell = tell

    @contextlib.contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        """A file that cannot be moved stays where it is, and the agent still runs."""
        try:
            yield
        except FileNotFoundError:
            pass  # Gemini has just removed it.
        except OSError as error:
            self._tell(f"inview could not move {path} to your own Gemini CLI folder: {error.strerror or error}.")

    def merge(self, path: Path, target: Path) -> None:
        """Move a file or folder while Gemini is not running. Where both have a file, the owner's stays in use."""
        if not target.exists():
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            move_whole(path, target.resolve())
        elif path.is_dir() and not path.is_symlink() and target.is_dir():
            for entry in entries(path):
                self.merge(entry, target / entry.name)
            path.rmdir()
        elif is_same(path, target):
            path.unlink()
        else:
            self.set_aside(path, target)

    def set_aside(self, path: Path, rival: Path) -> None:
        self._kept.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept = self._kept / path.name
        if os.path.lexists(kept):
            kept = self._kept / f"{secrets.token_hex(2)}-{path.name}"
        shutil.move(path, kept)
        self._tell(f"This agent had its own version of {rival}. Yours is unchanged, and the agent's is now {kept}.")
