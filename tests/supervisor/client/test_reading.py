"""The typed read side, and the wording and card actions that the command line and the dashboard share."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from inview.config.paths import Paths
from inview.supervisor.bus import messages as m
from inview.supervisor.bus.card_kinds import CardKind
from inview.supervisor.cli import main
from inview.supervisor.client import actions, status
from inview.supervisor.client.card_actions import ACTIONS_BY_KIND, CardAction, actions_for
from inview.supervisor.dashboard import banners
from inview.supervisor.dashboard.poller import TeamSnapshot
from inview.supervisor.process import locks
from inview.supervisor.storage import records
from support.crew import fake

FAULTS = ["inview could not read a hook's payload.", "inview could not read the screen."]


@contextlib.contextmanager
def table_left_by_a_dead_watchdog(crew, row):
    """This process holds the supervisor's lock, so that the team counts as running."""
    crew.write({"kelly": fake()})
    paths = crew.client.paths
    os.makedirs(paths.locks)
    os.symlink(crew.client.config, paths.config_link)
    Path(paths.team).write_text(json.dumps({"agents": {"kelly": {}}}))
    Path(paths.table).write_text(json.dumps({"agents": [row], "cards": []}))
    lock = locks.take(paths.lock("supervisor"), wait=False)
    try:
        locks.sign_as_self(lock)
        yield
    finally:
        os.close(lock)


def stored_row(**fields):
    return msgspec.to_builtins(m.Row(name="kelly", sight="in_sight", **fields))


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        (status.AgentRow, m.Row),
        (status.DialogRow, m.Dialog),
        (status.MailCounts, m.Mailbox),
        (status.UsageCounts, m.Usage),
        (status.DestinationRow, m.DestinationStatus),
        (records.CardRecord, m.Card),
    ],
)
def test_each_type_has_the_keys_that_the_watchdog_writes(typed, sent):
    assert tuple(key for key in typed.__annotations__ if key != "branch") == sent.__struct_encode_fields__


def test_queries_return_their_types_and_status_imports_nothing_slow(crew):
    crew.up({"kelly": fake()})
    crew.send("kelly", "Hello.")
    actions.task(crew.client, "add", text="A task.")
    client = crew.client
    assert list(client.mail()[0]) == list(records.MailRecord.__annotations__)
    assert list(client.tasks()[0]) == list(records.TaskRecord.__annotations__)
    assert list(client.events({})[0]) == list(records.EventRecord.__annotations__)

    script = (
        "import sys; from inview.supervisor.cli import main; "
        "main(sys.argv[1:], standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-P", "-c", script, "-c", crew.file, "status"]
    result = subprocess.run(command, env=crew.env, capture_output=True, text=True, check=True)
    assert "kelly" in result.stdout
    assert not {"msgspec", "zmq", "yaml", "sqlite3", "dataclasses"} & set(result.stderr.split())


def test_faults_are_marked_in_status_and_given_in_full_by_why(crew):
    with table_left_by_a_dead_watchdog(crew, stored_row(faults=tuple(FAULTS), degraded=("engine_format",))):
        assert "degraded: engine_format, see `inview why kelly`" in crew.cli("status")
        said = crew.cli("why", "kelly")
        assert all(fault in said for fault in FAULTS)
        assert crew.json("why", "kelly")["faults"] == FAULTS


def test_a_row_from_an_older_watchdog_has_no_faults(crew):
    row = stored_row()
    del row["faults"]
    with table_left_by_a_dead_watchdog(crew, row):
        assert crew.json("status")["agents"][0]["faults"] == []
        assert "fault" not in (crew.cli("status") + crew.cli("why", "kelly")).lower()


def test_every_view_of_a_stale_team_names_a_full_disk(crew, monkeypatch):
    monkeypatch.setattr(Paths, "disk_trouble", lambda paths: "The disk is full.")
    with table_left_by_a_dead_watchdog(crew, stored_row()):
        banner = banners.staleness(TeamSnapshot(0, crew.client.status()), now=0)
        assert banner.startswith("STALE: the watchdog") and banner.endswith("The disk is full.")
        for command in (["status"], ["cards"], ["why", "kelly"]):
            assert banner in CliRunner().invoke(main, ["-c", str(crew.file), *command]).output


def test_only_a_card_about_an_agent_that_is_unseen_or_down_offers_a_restart():
    assert set(ACTIONS_BY_KIND) == set(CardKind)
    restarting = {kind for kind, offered in ACTIONS_BY_KIND.items() if CardAction.RESTART in offered.values()}
    assert restarting == {"out_of_sight", "down", "crash_loop"}


def test_a_card_offers_only_what_can_be_done_now():
    def offered(kind, row):
        return {digit: action.name for digit, action in actions_for({"kind": kind}, row).items()}

    assert offered("out_of_sight", stored_row(pid=1)) == {1: "RESTART", 2: "ATTACH", 3: "PAUSE", 4: "DISMISS"}
    assert offered("breaker", stored_row(pid=1, activity="paused")) == {1: "ATTACH", 3: "RESUME", 4: "DISMISS"}
    assert offered("out_of_sight", stored_row()) == {1: "RESTART", 2: "ATTACH", 4: "DISMISS"}
    assert offered("cap", None) == offered("from_a_newer_build", stored_row(pid=1)) == {4: "DISMISS"}
    assert offered("team_idle", None) == {1: "SHOW_TASKS", 4: "DISMISS"}
