"""What a worker and its proxy tell each other, one JSON object a line. No key or tool's argument is in it."""

import msgspec
from msgspec import Struct

from ..engines.facts import Call, Spent


class ProxySettings(Struct, frozen=True):
    prefix: str  # the path of the base URL that the engine is given; it begins with this run's secret
    upstream: str
    tools: bool  # a request that offers no tools is a side request
    mail_line: str  # how each line that names a mail file begins


class Ready(Struct, tag=True, frozen=True):
    pass


class Broken(Struct, tag=True, frozen=True):
    why: str


class Asked(Struct, tag=True, frozen=True):
    """A request that is part of a turn. One `Answered` or `RequestFailed` follows."""

    number: int
    results: tuple[str, ...] = ()  # the calls whose results it brings
    mail_lines: tuple[str, ...] = ()  # in what the user has said since the model last spoke
    prompt: str = ""  # the start of the last thing that the user has said, in one line


class Answered(Struct, tag=True, frozen=True):
    number: int
    calls: tuple[Call, ...] = ()
    goes_on: bool = False  # The provider has paused the turn, for the engine to ask again.
    message: str = ""  # what the model said, if it called no tool


class RequestFailed(Struct, tag="Unanswered", frozen=True):
    number: int
    error: str | None = None  # None: the engine hung up


class Aside(Struct, tag=True, frozen=True):
    """A side request has begun or ended."""

    number: int
    open: bool


class Used(Struct, tag=True, frozen=True):
    """By any request, side requests too."""

    spent: Spent
    estimated: bool = False


class Uncounted(Struct, tag=True, frozen=True):
    """A model has answered, and the usage that should have come with the answer could not be read."""


class Unreadable(Struct, tag=True, frozen=True):
    """Some traffic was passed on, but could not be read."""

    what: str
    error: str


Report = Unreadable | Ready | Broken | Asked | Answered | RequestFailed | Aside | Used | Uncounted


def encode(message: Report | ProxySettings) -> bytes:
    return msgspec.json.encode(message) + b"\n"
