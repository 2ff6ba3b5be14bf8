"""The folder check and the write guard: the rules of docs/limits.md, on real paths."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ...config.git_repository import Repository, find_repository
from ...config.names import title
from ...config.team import Team
from ..engines.facts import Access, Limits
from .paths import destinations, search_root, within


def _inside(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def _real(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(os.path.realpath(path) for path in paths)


class FolderLimits:
    """One agent's limits in one roster."""

    def __init__(
        self,
        team: Team,
        name: str,
        env: dict[str, str],
        own_files: Iterable[Path] = (),  # inview's files that it may read
        scratch: Iterable[Path] = (),
        hook_files: Iterable[str | Path] = (),
        teammates_hook_files: Iterable[Path] = (),
        works_in: str | None = None,  # where its conversation works, if not in the agent's own folder
        opened: Iterable[Path] = (),  # The engine would refuse these folders, had inview not opened them.
    ) -> None:
        self.team, self.works_in = team, works_in
        self._agent = agent = team.agents[name]
        self._home = env.get("HOME") or os.path.expanduser("~")
        self._own_files, self._scratch = _real(own_files), _real(scratch)
        self._opened = _real(opened)
        self._guarded = _real((team.config, *hook_files))
        self._guarded_for_others = _real(teammates_hook_files)
        self._temp = _real(("/tmp", env.get("TMPDIR") or tempfile.gettempdir()))
        self._repository = find_repository(agent.cwd)
        self._owners: dict[str, list[str]] = {}
        for member in team.agents.values():
            if member.folder:
                self._owners.setdefault(member.folder, []).append(member.name)
        self._may_read = (*agent.folders.read, *(agent.folders.write or ())) if agent.folders else ()
        self._may_write = agent.folders.write if agent.folders else None
        self._worktree = self._own_worktree()

    def _own_worktree(self) -> Repository | None:
        """The further worktree of its repository that it works in. One that a teammate has is not its own."""
        own, other = self._repository, self.works_in and find_repository(self.works_in)
        if not (own and other) or other == own or other.shared_folder != own.shared_folder:
            return None
        is_main = other.own_folder == other.shared_folder
        return None if is_main or any(within(folder, str(other.work_tree)) for folder in self._owners) else other

    def _original(self, path: str) -> str | None:
        """For a path in its worktree, the same path in the checkout that it was given."""
        if self._worktree and self._repository and Path(path).is_relative_to(self._worktree.work_tree):
            return str(self._repository.work_tree / Path(path).relative_to(self._worktree.work_tree))
        return None

    def _copies(self, folders: Iterable[str]) -> list[str]:
        """Where its worktree has these folders."""
        if not (self._worktree and self._repository):
            return []
        top, copy = self._repository.work_tree, self._worktree.work_tree
        return [str(copy / Path(folder).relative_to(top)) for folder in folders if Path(folder).is_relative_to(top)]

    def objection(self, access: Access, cwd: str | None) -> str | None:
        """Why the call is refused, for the agent."""
        base = os.path.join(self.works_in or self._agent.cwd, cwd or "")
        checks = (
            ("write", access.writes, self._against_writing),
            ("read", access.reads, self._against_reading),
            ("search", [search_root(pattern, base) for pattern in access.searches], self._against_searching),
            ("change files throughout", access.rewrites, self._against_rewriting),
        )
        for verb, paths, check in checks:
            for path in (real for written in paths for real in sorted(destinations(written, base, self._home))):
                if why := check(path):
                    return f"inview refused to let you {verb} {path}: {why}. {self._advice()}"
        return None

    def _teammates_folder(self, path: str) -> str | None:
        """The innermost folder that holds the path, unless it is this agent's."""
        folder = max((folder for folder in self._owners if within(path, folder)), key=len, default=None)
        return None if folder == self._agent.folder else folder

    def _whose(self, folder: str) -> str:
        return f"{title(self._owners[folder][0])}'s folder"

    def _in_own_repository(self, path: str) -> bool:
        own, other = self._repository, self._repository and find_repository(path)
        return bool(own and other and own.shared_folder == other.shared_folder)

    def _against_reading(self, path: str) -> str | None:
        if self._agent.folders is None or _inside(path, (*self._own_files, *self._scratch)):
            return None
        if within(path, self.team.state_dir):
            return "it is inview's own state"
        folder = self._teammates_folder(path)
        is_lead = self._agent.name == self.team.lead
        if not folder or is_lead or _inside(path, self._may_read) or self._in_own_repository(path):
            return None
        return f"it is in {self._whose(folder)}"

    def _against_searching(self, root: str) -> str | None:
        closed = (folder for folder in self._owners if within(folder, root) and self._against_reading(folder))
        if why := self._against_reading(root):
            return why
        folder = next(closed, None)
        return folder and f"that would take in {self._whose(folder)}, {folder}; search a narrower folder"

    def _against_rewriting(self, root: str) -> str | None:
        closed = (folder for folder in self._owners if within(folder, root) and self._against_writing(folder))
        if folder := next(closed, None):
            return f"that could change {self._whose(folder)}, {folder}; edit each file by itself"
        return self._against_writing(root)

    def _against_writing(self, path: str) -> str | None:
        if _inside(path, (*self._guarded, *self._guarded_for_others)):
            return "inview's config and hooks depend on it, so only the owner may change it"
        if _inside(path, self._scratch):
            return None
        if within(path, self.team.state_dir):
            return "it is inview's own state"
        why, original = self._against_writing_for_owners(path), self._original(path)
        return why if why and (not original or self._against_writing_for_owners(original)) else None

    def _against_writing_for_owners(self, path: str) -> str | None:
        if self._agent.folders is None or _inside(path, self._may_write or ()):
            return None
        own, folder = self._agent.folder, self._teammates_folder(path)
        if _inside(path, self._opened) and not within(path, self.works_in or self._agent.cwd):
            return "the owner gave you that folder only to read"
        if folder:
            shared = own and within(own, folder) and self._in_own_repository(path) and self._may_write is None
            return None if shared else f"it is in {self._whose(folder)}"
        if self._may_write is None or (own and within(path, own)) or self._is_temporary(path):
            return None
        return "it is outside the folders that the owner gave you"

    def _is_temporary(self, path: str) -> bool:
        project = os.path.dirname(self.team.config)  # A project that is kept under /tmp is no scratch space.
        return _inside(path, self._temp) and (project in self._temp or not within(path, project))

    def _advice(self) -> str:
        folders = [folder for folder in (self._agent.folder, *(self._may_write or ())) if folder]
        where = ", ".join([*self._copies(folders), *folders]) or (
            "temporary folders" if self._may_write is not None else "folders that no teammate owns"
        )
        return f"You may write in {where}. For anything in a teammate's folder, send that teammate mail."

    def for_sandbox(self) -> Limits | None:
        if self._agent.folders is None or not self._agent.sandbox:
            return None
        state, own = self.team.state_dir, [self._agent.folder] if self._agent.folder else []
        repository = self._repository
        git = dict.fromkeys(map(str, (repository.shared_folder, repository.own_folder))) if repository else ()
        copies = self._copies((*own, *(self._may_write or ())))
        in_worktree = [*copies, str(self._worktree.own_folder)] if self._worktree else []
        return Limits(
            no_read=(state, *(folder for folder in self._owners if self._against_reading(folder))),
            no_write=(state, *self._guarded, *(folder for folder in self._owners if self._against_writing(folder))),
            read=(*own, *copies, *self._may_read, *self._own_files),
            write=(*own, *(self._may_write or ()), *git, *in_worktree, *self._scratch),
            confined=self._may_write is not None,
        )
