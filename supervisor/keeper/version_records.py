"""What a team knows of each version of an engine that it has seen, with one file for each."""

import logging
import os
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...config.paths import Paths, replace_file
from ..bus.messages import engine_subject

Result = Literal["passed", "failed", "skipped"]

log = logging.getLogger(__name__)


class CheckOutcome(Struct, frozen=True):
    """One try of doctor's checks."""

    result: Result
    text: str = ""  # what failed, or why nothing could be tried


class VersionRecord(Struct, frozen=True):
    engine: str
    version: str
    state: Result | Literal["first", "due"]
    fingerprint: str = ""  # of the program that was last seen to have this version
    text: str = ""
    tries: tuple[Result, ...] = ()

    @property
    def subject(self) -> str:
        return engine_subject(self.engine, self.version)

    def after(self, outcome: CheckOutcome) -> "VersionRecord":
        """A busy machine can spoil a try, so any result but a pass counts only when it comes a second time."""
        is_settled = outcome.result == "passed" or outcome.result in self.tries
        state = outcome.result if is_settled else "due"
        return replace(self, state=state, text=outcome.text, tries=(*self.tries, outcome.result))


class VersionRecords:
    """The supervisor writes these. `inview doctor` only marks a version as passed."""

    def __init__(self, paths: Paths) -> None:
        self._folder = Path(paths.versions)
        self._read_at: int | None = None
        self._records: dict[str, VersionRecord] = {}

    def current(self) -> dict[str, VersionRecord]:
        """By subject. A file that cannot be read is passed over."""
        try:
            changed_at = os.stat(self._folder).st_mtime_ns
        except OSError:
            return self._records
        if changed_at != self._read_at:
            self._read_at = changed_at
            for file in self._folder.glob("*.json"):
                try:
                    record = msgspec.json.decode(file.read_bytes(), type=VersionRecord)
                    self._records[record.subject] = record
                except (OSError, msgspec.DecodeError) as error:
                    log.warning("%s cannot be read: %s", file, error)
        return self._records

    def store(self, record: VersionRecord) -> None:
        """On a full disk it is still remembered by this process."""
        self._records[record.subject] = record
        try:
            self._folder.mkdir(exist_ok=True)
            replace_file(f"{self._folder}/{quote(record.subject, safe='')}.json", msgspec.json.encode(record))
        except OSError as error:
            log.warning("What is known of %s cannot be stored: %s", record.subject, error)

    def mark_passed(self, engine: str, version: str) -> None:
        """This writes nothing for an engine that the team has never run."""
        records = self.current()
        if any(record.engine == engine for record in records.values()):
            record = records.get(engine_subject(engine, version)) or VersionRecord(engine, version, "due")
            self.store(record.after(CheckOutcome("passed")))
