"""An agent's turns on disk: the log, and a file for each last message. Only its worker writes them."""

import contextlib
import logging
import os

import msgspec

from ...config.paths import Paths, replace_file
from ...supervisor.process import durable
from .records import TurnLog

log = logging.getLogger(__name__)


class TurnStore:
    def __init__(self, paths: Paths, name: str) -> None:
        self.path, self._folder = paths.agent(name, "turns.json"), paths.agent(name, "answers")
        self._written, self._has_failed = TurnLog(), False

    def load(self) -> TurnLog:
        try:
            self._written = msgspec.json.decode(durable.load_json(self.path), type=TurnLog)
        except (OSError, msgspec.DecodeError):
            self._written = TurnLog()
        return self._written

    def message(self, turn_id: str) -> str | None:
        """None if it is not stored."""
        with contextlib.suppress(OSError), open(self._file(turn_id), "rb") as file:
            return file.read().decode(errors="replace")
        return None

    def save(self, turns: TurnLog, messages: dict[str, str], has_gone: bool = False) -> bool:
        """Returns whether all is stored. The messages go first, so a reader who finds a turn finds its message too."""
        if turns == self._written and not has_gone:
            return True
        before, after = ({turn.id for turn in one.ended} for one in (self._written, turns))
        try:
            for turn_id in messages.keys() - (() if has_gone else before):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(self._folder)
                replace_file(self._file(turn_id), messages[turn_id].encode())
                durable.flush_soon(self._file(turn_id))
            durable.save_json(self.path, msgspec.json.encode(turns))
        except OSError as error:
            if not self._has_failed:
                log.warning("%s cannot be written: %s", self.path, error)
            self._has_failed = True
            return False
        self._written, self._has_failed = turns, False
        for turn_id in before - after:
            with contextlib.suppress(OSError):
                os.unlink(self._file(turn_id))
        return True

    def _file(self, turn_id: str) -> str:
        return os.path.join(self._folder, f"{turn_id}.txt")
