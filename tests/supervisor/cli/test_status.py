"""What `status` prints: its table at any width, and its one line."""

import subprocess
import sys

import pytest

from inview.supervisor.cli.agent_table import show_agents
from inview.supervisor.cli.output import width_of
from inview.supervisor.client.status import blank_row
from inview.supervisor.client.status_line import status_line
from support.crew import INVIEW, fake, until

ASKS = {"id": "1", "action": "asks to run a command", "quote": "rm #(x) %n $HOME"}


def row(name, sight="in_sight", **fields):
    return blank_row(name, sight) | {"activity": "idle", "engine": "claude", "branch": "main"} | fields


def status(*rows, **fields):
    quiet = {"services": [{"name": "router", "pid": 1}], "cards": [], "notify": [], "inbox": 0}
    return quiet | {"agents": list(rows), "stale": False, "running": True} | fields


@pytest.mark.parametrize(
    ("report", "line"),
    [
        (status(row("a"), row("b", activity="working"), row("c", done=True)), "1 done | 1 idle | 1 working"),
        (status(row("a", activity="blocked", dialog=ASKS), row("b"), inbox=2), "! a asks | 2 unread | 1 idle"),
        (status(*(row(name, "out_of_sight") for name in "abc")), "! a out of sight, b out of sight and 1 more"),
        (status(row("a"), cards=[{"agent": None, "kind": "team_idle"}]), "! team idle | 1 idle"),
        (status(row("a", "down"), cards=[{"agent": "a", "kind": "crash_loop"}]), "! a down"),
        (status(row("a", "stopped"), services=[{"name": "router", "pid": None}]), "! router down | 1 stopped"),
        (status(row("a"), notify=[{"error": "HTTP 503"}]), "! cannot notify | 1 idle"),
        (status(row("a"), stale=True), "! status STALE"),
        (status(row("a"), stale=True, running=False), "team down"),
    ],
)
def test_the_line_puts_trouble_first_and_quotes_no_agent(report, line):
    assert status_line(report) == line


@pytest.mark.parametrize("columns", [60, 80, 120, 170])
def test_the_table_fits_the_terminal_and_gives_the_rest_to_the_note(columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    usage = {"tokens": 12_345_678, "cost": 41.5, "unpriced": []}
    show_agents(
        [
            row("kelly", activity="working", job="修正 the build " * 30, usage=usage, branch="feature/log-in"),
            row("oscar", activity="blocked", dialog=ASKS),
        ]
    )
    text = capsys.readouterr().out
    assert max(map(width_of, text.splitlines())) in (columns - 1, columns)
    assert all(part in text for part in ("claude", "feature/log-in", "修正 the build", "asks to run a command: rm"))
    assert ("12.3M tokens, $41.50" in text) == (columns > 60)


def test_status_names_the_engine_and_branch_and_the_services_only_when_one_is_down(crew):
    subprocess.run(["git", "init", "--quiet", "-b", "trunk", crew.folder], check=True)
    crew.up({"kelly": fake()})
    crew.reaches("kelly", sight="in_sight", activity="idle", engine="fake", branch="trunk", folder=str(crew.folder))
    text = crew.cli("status")
    assert text.splitlines()[1].split()[:5] == ["kelly", "fake", "trunk", "in_sight", "idle"]
    assert "router" not in text
    assert crew.cli("status", "--line") == "1 idle\n"
    crew.cli("kill", "router", "--for", "10m")
    until(lambda: "router DOWN" in crew.cli("status"))


def test_the_line_is_empty_in_a_folder_with_no_team(tmp_path):
    result = subprocess.run([INVIEW, "status", "--line"], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
