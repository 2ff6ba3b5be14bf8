"""Every real engine: the owner's limits, and the agents' own tools."""

import os
import socket
import subprocess
import time

from inview.workers.mock.script import Answer
from support.crew import fake, frozen, throughout, until


def test_a_write_into_a_teammates_folder_is_refused_even_with_the_services_dead(stage, crew):
    kelly = stage.cast()
    stage.up({"oscar": fake(folder="oscar")})
    target = crew.folder / "oscar" / "planted.txt"
    assert "it is in Oscar's folder" in kelly.turn(kelly.write(target), kelly.write(kelly.folder / "own.txt")).said
    assert (kelly.folder / "own.txt").exists()

    for service in ("router", "watchdog", "broker"):
        crew.cli("kill", service, "--for", "10m")
    asked = []
    kelly.press(
        kelly.cue(kelly.write(target.with_name("later.txt")), lambda r: asked.append(r) or Answer("Oh.")).encode()
    )
    kelly.press_until(b"\r", lambda: asked)
    assert "later.txt: it is in Oscar's folder" in asked[0].said
    assert not list(target.parent.iterdir())


def test_an_agent_in_a_subfolder_of_a_repository_can_read_the_root_build_and_commit(stage, crew):
    kelly = stage.cast(folder="repo/billing")
    repo = crew.folder / "repo"
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    (repo / "NOTES").write_text("Notes at the root.")
    stage.driver.trust_repository(kelly.place, repo)
    stage.up({"michael": fake(folder="repo")}, lead="michael")
    commit = "git add -A . ../built && git -c user.name=k -c user.email=k@example.org commit -qm Built"
    read = Answer(calls=(stage.driver.read(repo / "NOTES"),))
    said = kelly.turn(read, kelly.write(repo / "built"), kelly.shell(f"cp ../NOTES out && {commit}")).said
    assert "Notes at the root." in said
    files = subprocess.run(["git", "-C", repo, "ls-tree", "-r", "--name-only", "HEAD"], capture_output=True, text=True)
    assert {"billing/out", "built"} <= set(files.stdout.split())


def test_with_the_worker_not_answering_a_file_tool_goes_ahead_and_an_mcp_tool_is_refused(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn()
    gate, asked = kelly.gate(), []
    kelly.begin(
        Answer(calls=kelly.write(kelly.folder / "ahead.txt").calls, after=gate),
        *stage.driver.team_tool("list_team", {}),
        lambda request: asked.append(request) or Answer("Oh."),
    )
    # The worker also drains the terminal, so it is its hook socket that is made to hang.
    path = crew.client.paths.socket("hooks", "kelly")
    os.unlink(path)
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.bind(path)
        deaf.listen(16)
        gate.set()
        until(lambda: asked)
    assert (kelly.folder / "ahead.txt").exists()
    assert "inview cannot be reached to check this MCP tool call" in asked[0].said


def test_an_agent_whose_only_limit_is_the_hook_is_frozen_with_its_tool(stage, crew, record_property):
    kelly = stage.cast()
    kelly.config["folders"] = {"write": ["docs"]}
    stage.up()
    kelly.begin(*[kelly.shell(f"echo {number} >> {kelly.folder}/ticks; sleep 1") for number in range(40)])
    until((kelly.folder / "ticks").exists)
    crew.cli("drill", "kelly")
    began = time.monotonic()
    row = kelly.reaches(sight="out_of_sight", activity="paused")
    record_property("seconds from dead hooks to frozen", time.monotonic() - began)
    until(lambda: frozen(row["pid"]))
    ticks = (kelly.folder / "ticks").read_text()
    throughout(2, lambda: (kelly.folder / "ticks").read_text() == ticks)
    assert "still out of sight" in crew.cli("resume", "kelly")
    until(lambda: len((kelly.folder / "ticks").read_text().split()) > len(ticks.split()) + 4)


def test_usage_equals_the_models_count_and_a_cap_stops_an_agent_whose_hooks_are_dead(stage, crew):
    kelly = stage.cast()
    kelly.config["caps"] = {"tokens": 2500}
    stage.up()

    def counted_exactly():
        return kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent)

    kelly.turn(kelly.shell("true"), Answer("Two things.", calls=(stage.driver.shell("echo 1"),)))
    until(counted_exactly)
    crew.cli("restart", "kelly")
    kelly.turn()
    until(counted_exactly)
    assert not crew.cards()

    crew.cli("drill", "kelly")
    kelly.begin(*[kelly.shell(f"sleep 0.5; echo {number}") for number in range(60)])
    kelly.reaches(activity="paused")
    crew.card("cap", saying="2,500 tokens")
    asked = len(kelly.model.requests)
    throughout(2, lambda: len(kelly.model.requests) <= asked + 1)  # One may have been on the wire.
    assert asked < 30


def test_a_lead_assigns_a_task_and_gets_the_reply_until_the_teammate_goes_out_of_sight(stage, crew):
    michael, kelly = stage.cast("michael", auto_approve=False), stage.cast("kelly", auto_approve=False)
    stage.up(lead="michael")
    job = kelly.cue(*stage.driver.team_tool("task_done", {"id": 1, "text": "The invoices add up."}))
    michael.turn(*stage.driver.team_tool("task_add", {"text": f"Check the invoices. {job}", "to": "Kelly"}))
    until(lambda: michael.model.saw("The invoices add up."))
    assert michael.model.saw("from Kelly")
    assert kelly.model.saw("The lead is Michael.")
    assert [(task["assignee"], task["state"]) for task in crew.client.tasks()] == [("kelly", "done")]

    kelly.reaches(activity="idle")
    crew.cli("drill", "kelly")
    kelly.begin(Answer("Unseen."))
    until(lambda: michael.model.saw("Kelly is out of sight"))
    said = michael.turn(*stage.driver.team_tool("task_add", {"text": "Another.", "to": "kelly"})).said
    assert "so gets no new work" in said
    assert len(crew.client.tasks()) == 1
