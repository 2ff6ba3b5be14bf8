"""The `inview` command. Each module here holds a few commands, and is imported only when one of them is run."""

import errno
import importlib
import io
import sys
from typing import Any

import click

from ...config.errors import UserError
from ...config.text import inert
from ..client.client import Client

# Each command and its module, in the order of the help text.
COMMANDS = {
    "demo": "demo",
    "init": "init",
    "doctor": "doctor",
    "up": "team",
    "down": "team",
    "reload": "team",
    "status": "status",
    "cards": "status",
    "answer": "answer",
    "attach": "attach",
    "why": "why",
    "recap": "recap",
    "events": "events",
    "logs": "why",
    "usage": "usage",
    "top": "top",
    "send": "send",
    "inbox": "inbox",
    "wait": "wait",
    "mail": "mail",
    "task": "mail",
    "restart": "agents",
    "stop": "agents",
    "start": "agents",
    "pause": "agents",
    "resume": "agents",
    "wake": "agents",
    "dismiss": "agents",
    "kill": "agents",
    "drill": "agents",
    "notify": "notify",
    "paths": "init",
    "schema": "init",
    "completion": "init",
}

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)  # Click itself deals with a closed pipe.


class LazyCommands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale can encode what agents write.
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            if error.errno not in _WRITE_ERRORS:
                raise
            sys.stdout = None  # Python would try to write the rest again as it exits.
            sys.exit(f"Error: A write failed: {error.strerror}.")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name)
        return getattr(importlib.import_module(f".{module}", __name__), cmd_name) if module else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(inert(str(error))) from None


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("-c", "--config", metavar="FILE", help="The team's config. Default: the nearest inview.yaml.")
@click.version_option(package_name="inview", prog_name="inview")
@click.pass_context
def main(context: click.Context, config: str | None) -> None:
    """Runs a team of coding agents, and tells you when one goes out of sight."""
    context.obj = client = Client(config)
    context.call_on_close(client.close)
