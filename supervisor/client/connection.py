"""The owner's connection to a running team. It imports ZeroMQ, so commands that only read never import it."""

from typing import Any

from ...config.paths import Paths
from ..bus.link import Link
from ..bus.messages import Message
from ..bus.requests import ask_and_wait


class Connection:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._link: Link | None = None
        self._socket_path = ""

    def ask(self, to: str, message: Message, timeout: float) -> Any:
        """The supervisor is asked on a socket of its own, which works while the broker is dead."""
        path = self._paths.socket("control" if to == "supervisor" else "bus")
        if not self._link or path != self._socket_path:  # The sockets also move when the team is started again.
            self.close()
            self._link, self._socket_path = Link.connect(path), path
        return ask_and_wait(self._link, to, message, timeout)

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None
