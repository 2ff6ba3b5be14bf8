"""Sorts deeds into a recap's lists, and takes each only once. Pure. Its loop runs for every deed of a transcript."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from ...config.names import OWNER
from ...workers.engines.deeds import Attached, Deed, Outcome, Ran, Replied, Typed, Used, Wrote
from .commits import CommitFinder
from .mail import MailSightings
from .report import Answer, ChangedFile, Command, Prompt, Totals

_REMEMBERED = 20_000  # A repeat is known for at least this many deeds.
_TIDY_EVERY = 200  # deeds

Window = tuple[float, float]
by_time = attrgetter("at")


class Collector:
    def __init__(self, most: int | None, moved: Callable[[str], str]) -> None:
        """It keeps at least the latest `most` of each kind. `moved` tells where a path of the past is now."""
        self.prompts: list[Prompt] = []
        self.answers: list[Answer] = []
        self.commands: list[Command] = []
        self.other_tools: Counter[str] = Counter()
        self.mail, self.commits = MailSightings(), CommitFinder()
        self.worked_at = 0.0  # the time of the model's latest deed
        self._most, self._moved = most, moved
        self._files: dict[tuple[str, str, str], ChangedFile] = {}
        self._outcomes: dict[Outcome, int] = defaultdict(int)
        self._dropped = Totals()
        self._seen: set[int] = set()
        self._seen_before: set[int] = set()

    def add(self, deeds: Iterable[Deed], windows: Sequence[Window], folder: str) -> None:
        """Takes those within the windows."""
        start = end = 0.0  # the window of the last deed, which is most likely that of the next
        seen, seen_before, until_tidy = self._seen, self._seen_before, 0
        add_command, outcomes, note_commits = self.commands.append, self._outcomes, self.commits.note
        deed: Any
        for deed in deeds:
            kind, at = type(deed), deed.at
            if not start <= at < end:
                start, end = next((window for window in windows if window[0] <= at < window[1]), (0, 0))
                if not end:
                    continue
            if kind is Attached:
                self.mail.note(at, deed.text)
                continue
            if (key := hash(deed.key)) in seen or key in seen_before:
                continue
            seen.add(key)
            if kind is Ran:
                add_command(Command(at, deed.command, deed.outcome, deed.exit_code, deed.by_subagent))
                outcomes[deed.outcome] += 1
                note_commits(deed, folder)
                at = deed.ended_at or at
            elif kind is Used:
                self.other_tools[deed.tool] += 1
            elif kind is Wrote:
                self._add_write(deed, folder)
            elif kind is Replied:
                self.answers.append(Answer(at, deed.text))
            elif text := self.mail.typed_part(at, deed.text):
                self.prompts.append(Prompt(at, OWNER, text))
            if at > self.worked_at and kind is not Typed:
                self.worked_at = at
            if (until_tidy := until_tidy - 1) < 0:
                self._tidy()
                seen, seen_before, until_tidy = self._seen, self._seen_before, _TIDY_EVERY

    def _tidy(self) -> None:
        if len(self._seen) >= _REMEMBERED:
            self._seen_before, self._seen = self._seen, set()
        if self._most:
            self._dropped.prompts += _keep_latest(self.prompts, self._most)
            self._dropped.answers += _keep_latest(self.answers, self._most)
            _keep_latest(self.commands, self._most)

    def _add_write(self, write: Wrote, folder: str) -> None:
        for path in write.paths:
            if file := self._files.get(key := (folder, write.cwd, path)):
                file.at, file.changes = max(file.at, write.at), file.changes + 1
            else:
                self._files[key] = ChangedFile(write.at, path, 1)

    def files(self) -> list[ChangedFile]:
        """One file may have been named in several ways."""
        merged: dict[str, ChangedFile] = {}
        for parts, file in self._files.items():
            path = self._moved(os.path.normpath(os.path.join(*parts)))
            known = merged.setdefault(path, ChangedFile(0, path, 0))
            known.at, known.changes = max(known.at, file.at), known.changes + file.changes
        return list(merged.values())

    def totals(self, files: int, commits: int) -> Totals:
        prompts, answers = self._dropped.prompts + len(self.prompts), self._dropped.answers + len(self.answers)
        return Totals(prompts, answers, files, sum(self._outcomes.values()), commits, dict(self._outcomes))


def _keep_latest(entries: list[Any], most: int) -> int:
    """Returns how many it dropped."""
    entries.sort(key=by_time)
    del entries[: (old := max(len(entries) - most, 0))]
    return old
