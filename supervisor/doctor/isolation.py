"""What keeps a trial away from the owner's accounts and files. The rules go by wording, so they fit any engine."""

import contextlib
import os
import re
import site
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

_INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "USER", "LOGNAME", "LD_LIBRARY_PATH", "PYTHONPATH")
_ACCOUNT = re.compile(
    r"://|(?<![a-z])(url|endpoint|providers?|profile|oss|remote|cloud|teleport|environment|bedrock|vertex(ai)?|foundry"
    r"|(api)?key|token|o?auth|secret|password|credentials?|proxy|home|config.dir)(?![a-z])|baseurl|model[ =]\S+/",
    re.IGNORECASE,
)
# The owner's conversations and repository, and inline settings, which can name programs to run.
_BELONGINGS = re.compile(r"\{|^--(resume|continue|session|from-pr|fork-session|worktree|tmux)\b|mcp|notify")
_OUTSIDE_PATH = re.compile(r"""[\s=,"'\[](/|~|\.\.)""")


class Scratch(contextlib.ExitStack):
    """A private folder with a home in it, and an environment that leads nowhere else."""

    def __init__(self) -> None:
        super().__init__()
        folder = tempfile.TemporaryDirectory(prefix="inview-doctor-", ignore_cleanup_errors=True)
        self.root = Path(self.enter_context(folder)).resolve()
        self.home, temp = self.root / "home", self.root / "tmp"
        self.home.mkdir()
        temp.mkdir()
        # Bound but not listening: a proxy that refuses everything, should a wrapper script supply a real key.
        dead_end = self.enter_context(socket.socket())
        dead_end.bind(("127.0.0.1", 0))
        self.dead_end = url = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        proxies = {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1"}
        self.env = (
            inherited(os.environ)
            | proxies
            | {name.lower(): value for name, value in proxies.items()}
            # After `pip install --user`, inview's own processes would not find it from another home.
            | {"HOME": str(self.home), "TMPDIR": str(temp), "PYTHONUSERBASE": site.getuserbase()}
        )


def inherited(env: Mapping[str, str]) -> dict[str, str]:
    """The few variables that a program needs in order to run at all."""
    return {name: env[name] for name in _INHERITED if name in env}


def split_command(command: Sequence[str], cwd: str) -> tuple[list[str], list[str]]:
    """The words that start the program, fit to run from any folder, and the options after them."""
    program, *words = takewhile(lambda word: not word.startswith("--"), command)
    scripts = [os.path.join(cwd, word) if os.path.isfile(os.path.join(cwd, word)) else word for word in words]
    return [program, *scripts], list(command[1 + len(words) :])


def names_an_account(program: Sequence[str]) -> bool:
    """Such a word cannot be left out, since what remained would be some other command."""
    return any(_ACCOUNT.search(word) for word in program[1:] if not os.path.exists(word))


def long_names(help_text: str) -> dict[str, str]:
    """`-c` and `-p` mean something else to each engine, and its help says what."""
    return dict(re.findall(r"^\s*(-\w)(?:, *| +)(--[\w-]+)", help_text, re.MULTILINE))


def safe_arguments(args: Sequence[str], cwd: str, long: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The arguments that a trial may have, and the names of the rest. Their values may be secrets."""
    kept, left_out = [], []
    for group in _groups(args):
        first = group[0]
        name = first.partition("=")[0] if first.startswith("--") else first[:2] if first.startswith("-") else ""
        values = [value for value in (first[len(name) :].removeprefix("="), *group[1:]) if value]
        text = " ".join([long.get(name, name), *values])
        names_a_file = any(os.path.exists(os.path.join(cwd, value)) for value in values if re.search(r"[./]", value))
        if names_a_file or any(rule.search(text) for rule in (_ACCOUNT, _BELONGINGS, _OUTSIDE_PATH)):
            left_out.append(name or "its first argument")
        else:
            kept += group
    return kept, left_out


def _groups(args: Sequence[str]) -> Iterator[Sequence[str]]:
    """Each option with the words that follow it."""
    starts = [index for index, word in enumerate(args) if not index or word.startswith("-")]
    for start, end in zip(starts, [*starts[1:], len(args)], strict=False):
        yield args[start:end]
