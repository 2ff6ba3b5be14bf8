"""What a recording holds: one run of a real engine under inview, as its worker met it.

A file has a `Header` on its first line, and one moment on each of the others. Times are seconds since `Header.began`.
"""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from inview.workers.engines.common.conversations import folder_slug

RECORDINGS = Path(__file__).parents[2] / "recordings"
ROOT = "/recorded"  # It stands for the scratch folder in which the run took place.
AGENT, TEAMMATE = "kelly", "oscar"


class Header(Struct):
    version: str
    began: float
    team: dict[str, Any]  # the resolved config
    conversation: str
    transcript: str  # a path, or for a feed its name
    tokens: int  # what the mock model says that it has charged


class Moment(Struct, tag=str.lower, tag_field="is", omit_defaults=True):
    at: float


class Hook(Moment):
    label: str
    payload: dict[str, Any]
    reply: Any = None


class Line(Moment):
    record: dict[str, Any]


class Screen(Moment):
    state: dict[str, Any]
    mail_rows: tuple[str, ...] = ()


class Output(Moment):
    pass


class Keys(Moment):
    """The owner's."""

    keys: str


class Typed(Moment):
    """inview typed the wake line."""

    line: str


class Entered(Moment):
    """inview pressed Enter."""


class Mail(Moment):
    """The router offered this letter for the first time."""

    id: int
    text: str = ""


class Mark(Moment):
    """A place in the script, for a scenario to refer to."""

    name: str


AnyMoment = Hook | Line | Screen | Output | Keys | Typed | Entered | Mail | Mark


class Recording(Struct):
    header: Header
    moments: list[AnyMoment]


def path_of(engine, run):
    return RECORDINGS / engine / f"drift_{run}.jsonl"


def recorded_engines():
    return sorted(path.parent.name for path in RECORDINGS.glob("*/drift_healthy.jsonl"))


def moved(text, old_root, new_root):
    """Some engines name a folder after the path of the project."""
    return text.replace(str(old_root), str(new_root)).replace(folder_slug(old_root), folder_slug(new_root))


def load(engine, run, root):
    """The recording, as if the run had taken place in `root`."""
    header, *lines = moved(path_of(engine, run).read_text(), ROOT, root).removesuffix("\n").split("\n")
    moments = [msgspec.json.decode(line, type=AnyMoment) for line in lines]
    return Recording(msgspec.json.decode(header, type=Header), moments)


def save(recording, engine, run, root):
    text = b"".join(msgspec.json.encode(item) + b"\n" for item in (recording.header, *recording.moments)).decode()
    # OpenCode also gives paths without their first slash.
    path_of(engine, run).write_text(moved(text, root, ROOT).replace(str(root)[1:], ROOT[1:]))
