"""When a version is checked and when it has a card. The checks themselves are stood in for."""

import pytest

from inview.config.paths import Paths
from inview.supervisor.client import team_control
from inview.supervisor.keeper import state_folder, version_watch
from inview.supervisor.keeper.version_records import CheckOutcome, VersionRecords
from inview.workers.state.saved import SavedState, SavedStateFile

FAILED, PASSED, SKIPPED = CheckOutcome("failed", "It broke."), CheckOutcome("passed"), CheckOutcome("skipped", "No.")


class Team:
    def __init__(self, crew, monkeypatch):
        crew.write({f"agent{n}": {"preset": "claude", "command": ["true"]} for n in range(10)})
        self.team = team_control.load_team(str(crew.file))
        self.paths = Paths(self.team.state_dir)
        state_folder.publish(self.paths, self.team)
        self.checked, self.outcomes, self.notes = [], [], []
        monkeypatch.setattr(version_watch, "CheckProcess", self._start)

    def _start(self, paths, version, agents, niceness, now):
        self.checked.append(version)
        return self

    def outcome(self, now):
        return self.outcomes.pop(0)

    def close(self):
        pass

    def run(self, version, *outcomes, good_version=None):
        """Every agent is started with this version, under a new supervisor. Returns the subjects that have a card."""
        fingerprint = f"the program of {version}"
        self.outcomes = list(outcomes)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("inview.supervisor.keeper.installed_versions.fingerprint_of", lambda *_: fingerprint)
            for name in self.team.agents:
                saved = SavedState(version=(fingerprint, version), good_version=good_version)
                SavedStateFile(self.paths, name).save(saved)
            watch = version_watch.VersionWatch(self.paths, lambda note: self.notes.append(note.text))
            for now in range(10):
                watch.step(self.team, dict.fromkeys(self.team.agents, "run"), now)
        assert not self.outcomes
        return [request.subject for request in watch.card_requests]


@pytest.fixture
def team(crew, monkeypatch):
    return Team(crew, monkeypatch)


def test_each_version_but_the_first_is_checked_once(team):
    for version, outcomes in (("1.0", ()), ("1.1", (PASSED,)), ("1.1", ()), ("1.0", ()), ("1.1", ())):
        assert team.run(version, *outcomes) == []
    assert team.checked == ["1.1"]
    assert team.notes == ["Claude Code 1.1 is new to this team, and passed doctor's checks."]


def test_a_team_with_no_records_goes_by_what_its_agents_remember(team):
    team.run("1.1", PASSED, good_version="1.0")
    assert team.checked == ["1.1"]


@pytest.mark.parametrize("outcomes", [(FAILED, PASSED), (SKIPPED, SKIPPED), (SKIPPED, FAILED, PASSED)])
def test_one_failure_raises_no_card(team, outcomes):
    team.run("1.0")
    assert team.run("1.1", *outcomes) == []


def test_a_card_lasts_while_the_version_is_in_use_or_until_doctor_passes(team):
    team.run("1.0")
    assert team.run("1.1", FAILED, FAILED) == ["claude 1.1"]
    assert [team.run(version) for version in ("1.1", "1.0", "1.1")] == [["claude 1.1"], [], ["claude 1.1"]]
    VersionRecords(team.paths).mark_passed("claude", "1.1")
    assert team.run("1.1") == []
