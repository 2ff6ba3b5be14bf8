"""The options and arguments that several commands take."""

import time
from typing import Any

import click

from ...config.errors import UserError
from ...config.names import SERVICES, fold
from ...config.text import inert
from ..client.client import Client

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def complete_name(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    try:
        names = Client(context.find_root().params.get("config")).names()
    except (UserError, OSError):
        return []
    if context.info_name in ("kill", "logs", "restart"):
        names += SERVICES
    return [inert(name) for name in names if fold(name).startswith(fold(typed))]


agent_name = click.argument("name", shell_complete=complete_name)


class Duration(click.ParamType):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from ...config.document import seconds

        try:
            return seconds(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class Moment(click.ParamType):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from ..client.moments import moment

        try:
            return moment(str(value), time.time())
        except ValueError as error:
            self.fail(inert(str(error)), param, ctx)


since = click.option("--since", type=Moment(), help="Such as 8h, 2d, today, yesterday, 09:00 or 2027-01-31.")
