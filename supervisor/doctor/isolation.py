"""What keeps a trial away from the owner's accounts and files. The rules go by wording, so they fit any engine."""

import contextlib
import os
import re
import shutil
import site
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from ...config.paths import Paths
from ...config.team import Team
from ...workers.engines.common.once import first_own_word
from ...workers.engines.common.options import Option, split_options
from ..keeper.trial_team import SCRATCH_PREFIX
from ..process.tree import MARKER

_INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "USER", "LOGNAME", "LD_LIBRARY_PATH", "PYTHONPATH")
_ACCOUNT = re.compile(
    r"://|(?<![a-z])(url|endpoint|providers?|profile|oss|remote|cloud|teleport|environment|bedrock|vertex(ai)?|foundry"
    r"|(api)?key|token|o?auth|secret|password|credentials?|proxy|home|config.dir)(?![a-z])|baseurl|model[ =]\S+/",
    re.IGNORECASE,
)
# These reach the owner's conversations or repository, or are inline settings, which can name programs to run.
_OWNERS_DATA = re.compile(r"\{|^--(resume|continue|session|from-pr|fork-session|worktree|tmux)\b|mcp|notify")
# These take away tools or turns that the checks need. An option that only allows more is kept.
_RESTRICTION = re.compile(
    r"^(?!--allow).*((?<![a-z])tools?\b|Tools\b|\bpolicy\b|\bplan\b)|^--(agents?|max-[\w-]+)( |$)"
)
_OUTSIDE_PATH = re.compile(r"""[\s=,"'\[](/|~|\.\.)""")
_PATH_WORD = re.compile(r"(?<![\w:/])/[^\s\"']+")  # An engine's own path may well begin with /home.
_SOURCES = re.compile(r"(^|[;&|])\s*(source|\.|eval)\s")
_LONGEST_SCRIPT = 1 << 16


class Scratch(contextlib.ExitStack):
    """A private folder with a home in it, and an environment that leads nowhere else."""

    def __init__(self) -> None:
        super().__init__()
        folder = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True)
        self.root = Path(self.enter_context(folder)).resolve()
        self.home, temp = self.root / "home", self.root / "tmp"
        self.home.mkdir()
        temp.mkdir()
        # A port that is bound but not listening is a proxy that refuses everything.
        # It is there in case a wrapper script supplies a real key.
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
        if run := os.environ.get(MARKER):  # Whoever started doctor finds what it leaves behind by this.
            self.env[MARKER] = run


def with_scratch_state(team: Team, name: str, scratch: Scratch) -> Team:
    """A launch writes to the state folder, and the real one may belong to a running team."""
    paths = Paths(str(scratch.root / "state"))
    for part in ("engine", "mail"):
        Path(paths.agent(name, part)).mkdir(parents=True)
    Path(paths.sockets_link).symlink_to(paths.state)
    return replace(team, state_dir=paths.state)


def inherited(env: Mapping[str, str]) -> dict[str, str]:
    """The few variables that a program needs in order to run at all."""
    return {name: env[name] for name in _INHERITED if name in env}


def split_command(command: Sequence[str], engine: str, cwd: str) -> tuple[list[str], list[str]]:
    """The words that start the program, fit to run from any folder, and the options after them."""
    program, *words = takewhile(lambda word: not word.startswith("--"), command[: first_own_word(command, engine)])
    scripts = [os.path.join(cwd, word) if os.path.isfile(os.path.join(cwd, word)) else word for word in words]
    return [program, *scripts], list(command[1 + len(words) :])


def names_an_account(program: Sequence[str]) -> bool:
    """Such a word cannot be left out, since what remained would be some other command."""
    return any(_ACCOUNT.search(word) for word in program[1:] if not os.path.exists(word))


def may_set_an_account(program: Sequence[str], path: str | None) -> bool:
    """Whether a script in the command names a key, a provider or a home, or reads another file that could.

    An engine's own launcher from npm is not the owner's script, and is not looked into.
    """
    for file in filter(os.path.isfile, (os.path.realpath(shutil.which(word, path=path) or word) for word in program)):
        with contextlib.suppress(OSError), open(file, "rb") as script:
            if "node_modules" in Path(file).parts or script.read(2) != b"#!":
                continue
            lines = script.read(_LONGEST_SCRIPT).decode(errors="replace").splitlines()[1:]
            code = (line for line in lines if not line.lstrip().startswith("#"))
            if any(_ACCOUNT.search(_PATH_WORD.sub("", line)) or _SOURCES.search(line) for line in code):
                return True
    return False


def long_names(help_text: str) -> dict[str, str]:
    """The long name of each short option. `-c` and `-p` mean something else to each engine, so its help is read."""
    return dict(re.findall(r"^\s*(-\w)(?:, *| +)(--[\w-]+)", help_text, re.MULTILINE))


def safe_arguments(args: Sequence[str], cwd: str, long: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The arguments that a trial may have, and only the names of the rest, since their values may be secrets."""
    kept: list[str] = []
    left_out: list[str] = []
    for option in _all_options(args):
        values = [value for value in (option.attached, *option.following) if value]
        text = " ".join([long.get(option.name, option.name), *values])
        names_a_file = any(os.path.exists(os.path.join(cwd, value)) for value in values if re.search(r"[./]", value))
        if names_a_file or any(rule.search(text) for rule in (_ACCOUNT, _OWNERS_DATA, _RESTRICTION, _OUTSIDE_PATH)):
            left_out.append(option.name or "its first argument")
        else:
            kept += option.words
    return kept, left_out


def _all_options(args: Sequence[str]) -> Iterator[Option]:
    """This goes on past `--`, because a wrapper passes the words after it to the engine as options."""
    for option in split_options(args):
        plain_words = tuple(takewhile(lambda word: not word.startswith("-"), option.following))
        if plain_words == option.following:
            yield option
        else:
            yield Option("--", None, ("--", *plain_words))
            yield from _all_options(option.following[len(plain_words) :])
