"""A viewer's connection to one worker. It never blocks."""

import contextlib
import socket

from ...workers.terminal.protocol import frame, take_frames


class WorkerLink:
    def __init__(self, path: str) -> None:
        """Raises OSError if no worker listens there."""
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.setblocking(False)
        try:
            self._socket.connect(path)
        except OSError:
            self._socket.close()
            raise
        self._received, self.unsent = bytearray(), bytearray()

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, kind: bytes, body: bytes) -> None:
        self.unsent += frame(kind, body)
        self.flush()

    def flush(self) -> None:
        with contextlib.suppress(OSError):  # Reading shows a worker that has gone.
            del self.unsent[: self._socket.send(self.unsent)]

    def receive(self) -> list[tuple[bytes, bytes]] | None:
        """The frames that are now whole, or None if the worker has gone."""
        try:
            data = self._socket.recv(1 << 16)
        except OSError:
            data = b""
        self._received += data
        return list(take_frames(self._received)) if data else None

    def close(self) -> None:
        self._socket.close()
