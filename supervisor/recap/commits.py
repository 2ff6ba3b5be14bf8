"""Finds the commits that an agent's own commands made. Teammates commit in the same repository, so each needs evidence.

Either a `git commit` printed it, or git's reflog shows that it was made while a command ran which printed or named it.
"""

import json
import os
import re
import subprocess
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from ...workers.engines.deeds import Ran
from .report import Commit

GIT_TIMEOUT = 10
_TAIL = 2048  # Of a command that does not name git, only this much of the output's end is searched.
_SHELL_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s"'])++"""
_PLAIN_WORD = r"""(?:"(?:[^"$`\\]|\\.)*+"|'[^']*'|\\.|[^\s"'`;&|()])++"""  # It runs nothing, and ends no command.
_MAKES_COMMITS = re.compile(rf"\bgit(?:\s+(?:-[cC]\s+|-){_SHELL_WORD})*+\s+(commit|cherry-pick|revert|merge)(?![-\w])")
# These take `git commit` as text to find or to print.
_MENTIONS = re.compile(rf"(?:^|[;&|(\n])[ \t]*(?:git[ \t]+)?(?:[ef]?grep|rg|echo|printf)(?:[ \t]+{_PLAIN_WORD})*+")
# This is git's "[main 1a2b3c4] Subject", inside a JSON string.
_PRINTED = re.compile(rb'\[[^\]\\"]{1,200} ([0-9a-f]{7,64})\] ((?:[^\\"]|\\[^nr])*)')
_AFTER_A_HASH = re.compile(rb"\] (?<=[0-9a-f]{7}\] )")  # This is a much faster sign of the same.
_FOLDER = re.compile(r"""(?:\bcd|\bgit\s+-C)\s+["']*((?<=")[^"]+|(?<=')[^']+|[^\s;&|)"']+)""")
_MESSAGE = re.compile(r"\s(?:-[a-z]*m|--message)[=\s]*([^$`]*)([$`])?")
_MADE = re.compile(r"(commit|cherry-pick|revert)\b|merge .*: Merge made")
_WORD = re.compile(r"[^\W_]+")


class _Suspect(NamedTuple):
    """A command that may have made commits."""

    began: float
    ended: float
    command: str
    folder: str
    succeeded: bool
    verb: str | None  # the git command in it that makes commits
    printed: list[tuple[str, str]]  # hashes and subjects


class _Logged(NamedTuple):
    at: int
    hash: str
    short_hash: str
    subject: str
    how: str  # the reflog's own message, which begins with the git command


class CommitFinder:
    def __init__(self) -> None:
        self._suspects: list[_Suspect] = []

    def note(self, ran: Ran, folder: str) -> None:
        git = _MAKES_COMMITS.search(_MENTIONS.sub(";", ran.command)) if "git" in ran.command else None
        output: Any = ran.output
        if not (git or _AFTER_A_HASH.search(output, len(output) - _TAIL)):
            return
        printed = _PRINTED.findall(output, 0 if git else len(output) - _TAIL)
        if (git or printed) and ran.outcome != "denied":
            commits = [(bytes(short).decode(), _unescaped(bytes(subject))) for short, subject in printed]
            place, verb = os.path.join(folder, ran.cwd), git and git[1]
            ended = ran.ended_at or ran.at + 60
            self._suspects.append(_Suspect(ran.at, ended, ran.command, place, ran.outcome == "ok", verb, commits))

    def commits(self, moved: Callable[[str], str], home: str | None) -> tuple[list[Commit], bool]:
        """The commits, and whether git could be asked where that was needed. `home` is the agent's own folder."""
        reflog, found, could_ask = cache(_reflog), dict[str, Commit](), True
        for suspect in sorted(self._suspects, key=lambda suspect: not suspect.printed):
            made = suspect.printed
            if not (suspect.verb and len(made) >= len(_MAKES_COMMITS.findall(suspect.command))):
                folders = [folder for folder in map(moved, _folders(suspect)) if os.path.isdir(folder)]
                # A worktree that has been removed leaves its branch's log in the repository.
                logs = [reflog(folder, "HEAD") for folder in folders] or [reflog(home, "--branches") if home else None]
                could_ask &= not suspect.verb or not suspect.succeeded or any(log is not None for log in logs)
                logged = {entry.hash: entry for log in logs if log for entry in _during(suspect, log)}
                unclaimed = [entry for entry in logged.values() if entry.hash[:7] not in found]
                made = _confirmed(suspect, unclaimed, is_own_log=bool(folders))
            for short_hash, subject in made:
                found.setdefault(short_hash[:7], Commit(suspect.ended, short_hash, subject))
        return list(found.values()), could_ask


def _unescaped(text: bytes) -> str:
    try:
        return json.loads(b'"%b"' % text).encode(errors="replace").decode().rstrip()
    except ValueError:
        return text.decode(errors="replace")


def _folders(suspect: _Suspect) -> list[str]:
    folders = [suspect.folder]
    for named in _FOLDER.findall(suspect.command)[:10]:
        folders.append(os.path.normpath(os.path.join(folders[-1], os.path.expanduser(named.replace("\0", "")))))
    return folders


def _during(suspect: _Suspect, log: list[_Logged]) -> list[_Logged]:
    """Git keeps whole seconds."""
    at = attrgetter("at")
    return log[bisect_left(log, int(suspect.began), key=at) : bisect_right(log, suspect.ended, key=at)]


def _confirmed(suspect: _Suspect, logged: list[_Logged], is_own_log: bool) -> list[tuple[str, str]]:
    if not suspect.verb:  # It may be a script that commits, or just a `cat` of an old log.
        return [commit for commit in suspect.printed if any(entry.hash.startswith(commit[0]) for entry in logged)]
    logged = [entry for entry in logged if not any(entry.hash.startswith(short) for short, _ in suspect.printed)]
    after_git = _words(suspect.command.partition(suspect.verb)[2])
    named = [entry for entry in logged if _words(entry.subject).strip() and _words(entry.subject) in after_git]
    if not named and suspect.succeeded and is_own_log:
        message = _MESSAGE.search(suspect.command.partition(suspect.verb)[2])
        if message and message[2] and (start := _words(message[1]).rstrip()):  # The shell fills the rest of it in.
            named = [entry for entry in logged if _words(entry.subject).startswith(start)]
        elif len(logged) == 1 and not suspect.printed and (not message or message[2]):
            named = [entry for entry in logged if entry.how.startswith(suspect.verb)]
    return [*suspect.printed, *((entry.short_hash, entry.subject) for entry in named)]


def _words(text: str) -> str:
    """Without the shell's quoting, and with a space at each end so that only whole words match."""
    return f" {' '.join(_WORD.findall(text))} "


def _reflog(folder: str, refs: str) -> list[_Logged] | None:
    """The commits that were made here, oldest first. None means that git could not tell."""
    command = ["git", "-C", folder, "log", "--walk-reflogs", "--no-show-signature", "--date=unix", "-z"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # A partial clone fetches what it lacks, with a program that its config names. Only newer gits know the first.
    env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        result = subprocess.run(
            [*command, "--encoding=UTF-8", "--format=%gd%n%H%n%h%n%gs%n%s", refs, "--"],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_TIMEOUT,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    entries = re.findall(r"@\{(\d+)\}\n(\w+)\n(\w+)\n(.*)\n([^\0]*)\0", result.stdout.decode(errors="replace"))
    made = [
        _Logged(int(at), full, short, subject, how) for at, full, short, how, subject in entries if _MADE.match(how)
    ]
    made.reverse()  # This keeps the order of those in one second.
    return sorted(made, key=attrgetter("at"))
