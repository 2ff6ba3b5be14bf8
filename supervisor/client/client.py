"""One team, as the command line, the dashboard and the doctor reach it.

Reading uses files, so it works with any service dead. Acting goes over the bus. Whatever is slow to import is
imported by the method that needs it, which keeps `inview status` fast.
"""

import contextlib
import json
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...config.errors import UserError
from ...config.names import SERVICES, find
from ...config.paths import Paths, find_config
from ..storage.records import CardRecord, EventCursor, EventRecord, InboxRecord, MailRecord, TaskRecord
from .find_state import anything_runs, current_state
from .status import AgentRow, TeamStatus, blank_row, pid_of, read_status
from .wording import NOT_RUNNING

if TYPE_CHECKING:
    from ..bus.messages import Message
    from .connection import Connection


class Client:
    def __init__(self, config: str | None, paths: Paths | None = None) -> None:
        """Whichever of the two is not given is looked for when it is first needed."""
        self._given_config, self._given_paths = config, paths
        self._connection: Connection | None = None

    @cached_property
    def config(self) -> str:
        return find_config(self._given_config)

    @property
    def has_config(self) -> bool:
        """A config that was named counts even if it is missing, so that the mistake is reported."""
        try:
            return bool(self._given_config or self.config)
        except UserError:
            return False

    @cached_property
    def paths(self) -> Paths:
        return self._given_paths or current_state(self.config)

    # Reading

    @property
    def running(self) -> bool:
        return anything_runs(self.paths)

    def names(self) -> list[str]:
        # A team that is just starting has no sockets yet, and its file is the last run's or is missing.
        if self.running and os.path.islink(self.paths.sockets_link):
            with contextlib.suppress(FileNotFoundError), open(self.paths.team, "rb") as file:
                return list(json.load(file)["agents"])
        from ...config.loader import names_in

        return names_in(self.config)

    def agent(self, name: str) -> str:
        return find(name, self.names())

    def agent_or_service(self, name: str) -> str:
        return find(name, [*self.names(), *SERVICES])

    def pid(self, name: str) -> int | None:
        return pid_of(self.paths, name)

    def status(self) -> TeamStatus:
        return read_status(self.paths, self.names)

    def row(self, name: str) -> AgentRow:
        return next((row for row in self.status()["agents"] if row["name"] == name), blank_row(name, "stopped"))

    def cards(self, closed_too: bool = False) -> list[CardRecord]:
        if not closed_too:
            return self.status()["cards"]
        from ..storage import queries

        return queries.cards(self.paths)

    def mail(self, name: str | None = None, last: int = -1) -> list[MailRecord]:
        from ..storage import queries

        return queries.mail(self.paths, name, last)

    def inbox(self, unread_only: bool = False, last: int = -1) -> list[InboxRecord]:
        """The oldest comes first. Looking marks nothing as read."""
        from ..storage import queries

        return queries.inbox(self.paths, unread_only, last)

    def tasks(self) -> list[TaskRecord]:
        from ..storage import queries

        return queries.tasks(self.paths)

    def events(self, cursor: EventCursor, last: int = -1) -> list[EventRecord]:
        """The history after `cursor`, which starts empty and is moved on."""
        from ..storage import queries

        return queries.events(self.paths, cursor, last)

    # Acting

    def ask(self, to: str, message: "Message", timeout: float = 10) -> Any:
        from .connection import Connection

        if not self.running:
            raise UserError(NOT_RUNNING)
        if to == "supervisor" and not self.pid(to):
            raise UserError("The supervisor is not running. `inview up` takes the team back without interrupting it.")
        self._connection = self._connection or Connection(self.paths)
        return self._connection.ask(to, message, timeout)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
