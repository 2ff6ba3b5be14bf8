"""Stores an agent's ledger. Only the agent's worker writes it, or the supervisor while there is no worker."""

import contextlib
import logging
import os

import msgspec
from msgspec import Struct, field

from ...config.errors import UserError
from ...config.paths import Paths
from ...supervisor.process import durable
from .ledger import Ledger
from .totals import UsageTotals, ledger_from

log = logging.getLogger(__name__)


class _Memory(Struct):
    """The parts of memory.json that say what a worker of the first release has counted."""

    conversation: str | None = None
    totals: UsageTotals = field(default_factory=UsageTotals, name="tally")


def spenders(paths: Paths) -> list[str]:
    """Every agent that the team has ever had."""
    names: set[str] = set()
    with contextlib.suppress(OSError):
        names.update(file.removesuffix(".json") for file in os.listdir(paths.spend) if file.endswith(".json"))
    with contextlib.suppress(OSError):
        names.update(os.listdir(paths.agent("")))
    return sorted(names)


class LedgerFile:
    def __init__(self, paths: Paths, name: str) -> None:
        self._folder = paths.spend
        self._path, self._memory_path = f"{paths.spend}/{name}.json", paths.agent(name, "memory.json")

    def stamp(self) -> tuple[int, ...] | None:
        """It differs whenever `load` would give something new."""
        for path in (self._path, self._memory_path):
            with contextlib.suppress(OSError):
                status = os.stat(path)
                return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def load(self) -> Ledger:
        """Raises `UserError` for a file that is damaged or too new. An agent with none has its old totals."""
        try:
            ledger = msgspec.json.decode(durable.load_json(self._path), type=Ledger)
        except FileNotFoundError:
            return self._from_old_totals()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise UserError(
                f"{self._path} cannot be read ({getattr(error, 'strerror', None) or error}). Restore it from a backup, "
                "or move it away to forget what it holds."
            ) from None
        if ledger.version > Ledger().version:
            raise UserError(f"{self._path} was written by a newer inview. Upgrade inview to open it.")
        return ledger

    def _from_old_totals(self) -> Ledger:
        try:
            memory = msgspec.json.decode(durable.load_json(self._memory_path), type=_Memory)
        except (OSError, ValueError, msgspec.DecodeError):
            return Ledger()
        return ledger_from(memory.totals, memory.conversation)

    def save(self, ledger: Ledger) -> None:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._folder, 0o700)
        durable.save_json(self._path, msgspec.json.encode(ledger))

    def migrate(self) -> Ledger:
        """Give the agent's old totals a file of their own, and return its ledger. Its worker must not be running."""
        try:
            ledger = self.load()
        except UserError as error:
            log.warning("%s", error)
            return Ledger()
        if ledger.entries and not os.path.exists(self._path):
            with contextlib.suppress(OSError):  # Until it can be written, readers go on using the old totals.
                self.save(ledger)
        return ledger
