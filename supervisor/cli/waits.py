"""What the commands that wait share: `--timeout`, progress, and the exit statuses of docs/scripting.md."""

import contextlib
from collections.abc import Iterator
from typing import NoReturn

import click

from ...config.text import inert
from ..client.client import Client
from ..client.wait_loop import GaveUpError, TimedOutError, WaitLoop
from .options import Duration

CANNOT, NO_ANSWER, TIMED_OUT, INTERRUPTED = 3, 4, 124, 130

timeout_option = click.option(
    "--timeout", type=Duration(), metavar="TIME", help=f"Give up after this, such as 90s or 10m, with {TIMED_OUT}."
)


def tell(text: str) -> None:
    click.echo(inert(text), err=True)


def fail(status: int, text: str) -> NoReturn:
    tell(text)
    raise SystemExit(status)


@contextlib.contextmanager
def waiting(client: Client, timeout: float | None, afterword: str = "") -> Iterator[WaitLoop]:
    """`afterword` is a line that follows the reason why the wait has ended early."""
    try:
        yield WaitLoop(client, timeout, tell)
    except GaveUpError as error:
        fail(CANNOT, f"{error}\n{afterword}".rstrip())
    except TimedOutError as error:
        fail(TIMED_OUT, f"{error}\n{afterword}".rstrip())
    except KeyboardInterrupt:
        fail(INTERRUPTED, f"\n{afterword}".rstrip())
