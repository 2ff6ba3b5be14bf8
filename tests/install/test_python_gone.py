"""A running team whose Python, standard library and packages are all removed, as an upgrade can do."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from inview.workers.mock.server import MockModel
from support import ROOT
from support.builds import RemovablePython, inview_command
from support.crew import FAKE, alive, fake, throughout, until
from support.tools_client import ToolsClient
from support.webhook import make_certificate


@pytest.fixture
def python(tmp_path):
    return RemovablePython(tmp_path / "install")


def up(crew, python):
    command = [*inview_command(python.python), "-c", crew.file, "up", "--detach"]
    subprocess.run(command, env=crew.env, check=True)


def test_the_owner_is_told_over_https_and_the_team_lives_on(crew, python, webhook, tmp_path):
    certificate = make_certificate(tmp_path)
    python.trust(certificate)
    (tmp_path / "other").mkdir()
    hook, stranger = webhook(certificate=certificate), webhook(certificate=make_certificate(tmp_path / "other"))
    crew.env = {name: value for name, value in crew.env.items() if not name.endswith("_CA_BUNDLE")}
    crew.write({"kelly": fake(command=FAKE), "oscar": fake(command=FAKE)}, notify=[hook.url, stranger.url])
    up(crew, python)
    workers = {name: crew.reaches(name, sight="in_sight", activity="idle")["run"] for name in ("kelly", "oscar")}
    services = {name: crew.client.pid(name) for name in ("supervisor", "broker", "router", "watchdog")}
    python.remove()

    crew.turn("kelly")
    until(lambda: hook.messages)
    assert hook.titles == ["Needs you in team: Kelly (out of sight)"]
    card = crew.card("out_of_sight", "has been removed or replaced")
    assert "`inview down` and `inview up`" in card["text"]
    until(lambda: crew.row("kelly")["usage"]["cost"])
    assert crew.state_of(crew.send("kelly", "Hello")) == "held"
    crew.cli("reload")
    assert {name: crew.row(name)["run"] for name in workers} == workers
    assert {name: crew.client.pid(name) for name in services} == services
    assert until(lambda: crew.client.status()["notify"][1]["error"]) == "the service could not be reached"
    assert not stranger.messages

    os.kill(services["watchdog"], signal.SIGKILL)
    until(lambda: "Needs you in team: Watchdog (service down)" in hook.titles)
    log = crew.state / "logs/supervisor.log"
    throughout(1, lambda: log.read_text().count("could not be started") < 20 and alive(services["supervisor"]))
    assert not [path.name for path in log.parent.iterdir() if "Traceback" in path.read_text()]


def test_a_running_proxy_and_tool_server_still_answer(crew, python):
    with MockModel() as model:
        upstream = f"{model.url.replace('127.0.0.1', 'localhost')}/v1"
        talker = {"command": [sys.executable, str(ROOT / "tests/support/talker.py")], "bridge": "proxy"}
        talker |= {"proxy": {"variable": "MODEL_URL", "upstream": upstream}}
        crew.write({"kelly": talker, "oscar": fake(command=FAKE)})
        up(crew, python)
        crew.reaches("oscar", sight="in_sight")
        crew.reaches("kelly", activity="idle")
        proxies = psutil.Process(crew.row("kelly")["worker_pid"]).children()
        with ToolsClient(crew, "oscar", python.python) as tools:
            python.remove()
            assert "kelly" in tools.call("list_team")
        crew.keyboard("kelly").press(b"hello\r")
        until(lambda: model.requests)
        crew.reaches("kelly", sight="in_sight", activity="idle")
        assert all(alive(process.pid) for process in proxies)
