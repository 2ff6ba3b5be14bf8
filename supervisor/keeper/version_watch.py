"""Has doctor's checks run once on each new version of an engine, and asks for a card if they fail."""

import logging
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ...config.paths import Paths
from ...config.team import Team
from ...workers.engines import all_engines
from ...workers.engines.common.programs import Installed
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest, Note, engine_subject
from .check_process import CheckProcess
from .installed_versions import InstalledVersions, Sighting
from .version_records import CheckOutcome, VersionRecord, VersionRecords

FIRST_NICENESS = 15  # A later try has the team's own priority, so that being starved cannot make it fail.
START_AGAIN_AFTER = 300.0  # if the process could not be started

log = logging.getLogger(__name__)


class VersionWatch:
    def __init__(self, paths: Paths, note: Callable[[Note], None]) -> None:
        self._paths = paths
        self._records, self._installed = VersionRecords(paths), InstalledVersions(paths)
        self._check: tuple[str, CheckProcess] | None = None  # with its subject
        self._start_at = 0.0
        self._note = note
        self.card_requests: tuple[CardRequest, ...] = ()

    def step(self, team: Team, runs: Mapping[str, str], now: float) -> None:
        """`runs` has the run of each agent that is not stopped."""
        records = self._records.current()
        self._installed.remember(Installed(record.fingerprint, record.version) for record in records.values())
        sightings = self._installed.look(team, runs, now)
        for sighting in sightings:
            if record := _updated_record(sighting, records):
                self._records.store(record)
        if self._check:
            self._finish_check(*self._check, now)
        elif now >= self._start_at:
            self._start_check(sightings, now)
        in_use = _subjects_in_use(sightings)
        failed = (record for record in records.values() if record.state == "failed" and record.subject in in_use)
        self.card_requests = tuple(map(_card, failed))

    def close(self) -> None:
        """A check that is cut short is still due, so the next supervisor runs it."""
        if self._check:
            self._check[1].close()
            self._check = None

    def _start_check(self, sightings: Sequence[Sighting], now: float) -> None:
        for record in self._records.current().values():
            agents = [sighting.agent.name for sighting in sightings if _subject_on_disk(sighting) == record.subject]
            if record.state == "due" and agents:
                log.info("Running doctor's checks on %s", record.subject)
                niceness = 0 if record.tries else FIRST_NICENESS
                try:
                    self._check = record.subject, CheckProcess(self._paths, record.version, agents, niceness, now)
                except OSError as error:
                    log.warning("Doctor's checks could not be started: %s", error)
                    self._start_at = now + START_AGAIN_AFTER
                return

    def _finish_check(self, subject: str, process: CheckProcess, now: float) -> None:
        if not (outcome := process.outcome(now)):
            return
        self.close()
        log.info("Doctor's checks on %s: %s. %s", subject, outcome.result, outcome.text)
        record = self._records.current()[subject]
        if record.state == "due":  # `inview doctor` may have passed it meanwhile.
            self._records.store(record := record.after(outcome))
            if record.state != "due":
                self._note(_note(record, outcome))


def _updated_record(sighting: Sighting, records: Mapping[str, VersionRecord]) -> VersionRecord | None:
    """What to store after this sighting, if anything."""
    if not sighting.on_disk:
        return None
    engine, (fingerprint, version) = sighting.agent.engine, sighting.on_disk
    if known := records.get(engine_subject(engine, version)):
        return None if known.fingerprint else replace(known, fingerprint=fingerprint)
    # A team from before these records has only its agents' memory of earlier versions.
    had_another = {sighting.launched, sighting.last_good} - {None, version}
    is_change = had_another or any(record.engine == engine for record in records.values())
    return VersionRecord(engine, version, "due" if is_change else "first", fingerprint)


def _subject_on_disk(sighting: Sighting) -> str | None:
    return engine_subject(sighting.agent.engine, sighting.on_disk.version) if sighting.on_disk else None


def _subjects_in_use(sightings: Sequence[Sighting]) -> set[str | None]:
    """A version on disk counts, since the agent's next start will have it."""
    launched = {engine_subject(sighting.agent.engine, sighting.launched) for sighting in sightings}
    return launched | set(map(_subject_on_disk, sightings))


def _name(record: VersionRecord) -> str:
    return f"{all_engines()[record.engine].product} {record.version}"


def _card(record: VersionRecord) -> CardRequest:
    text = (
        f"{_name(record)} is new to this team, and failed doctor's checks twice. {record.text} "
        "Go back to the version that you had, or upgrade inview. This clears when `inview doctor` passes."
    )
    return CardRequest(CardKind.DEGRADED, None, text, subject=record.subject)


def _note(record: VersionRecord, outcome: CheckOutcome) -> Note:
    what = {"passed": "passed doctor's checks", "failed": "failed doctor's checks", "skipped": "could not be checked"}
    text = f"{_name(record)} is new to this team, and {what[outcome.result]}. {outcome.text}"
    return Note(None, "doctor", text.strip())
