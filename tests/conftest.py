import os
import signal

import pytest
from hypothesis import settings

from support.crew import Crew
from support.set_ups import SET_UPS
from support.webhook import Webhook

os.environ["INVIEW_NO_DESKTOP"] = "1"  # No test may pop up a real notification.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A background job ignores these, and so would every process that a test interrupts or hangs up on.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption(
        "--full-length",
        action="store_true",
        help="hold each healthy state of a real engine for over 4 minutes, at the default timers",
    )
    parser.addoption("--all", action="store_true", help="run every conformance test on every engine")
    parser.addoption("--set-up", choices=SET_UPS, default="usual", help="run the real engines under this set-up")
    parser.addoption(
        "--engine",
        action="append",
        default=[],
        metavar="NAME@VERSION",
        help="test only this engine, which `scripts/test` has put on the path at this version",
    )


def pytest_terminal_summary(terminalreporter):
    """Times are shown and never asserted, since they depend on the machine's load."""
    for report in sorted(terminalreporter.stats.get("passed", ()), key=lambda report: report.nodeid):
        for what, seconds in report.user_properties:
            terminalreporter.write_line(f"{seconds:5.1f} {what}: {report.nodeid.rpartition('::')[2]}")


@pytest.fixture
def crew(tmp_path, monkeypatch):
    """A team of real processes in a folder of its own, which is taken down afterwards."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))
    (tmp_path / "team").mkdir()
    crew = Crew(tmp_path / "team")
    yield crew
    crew.close()


@pytest.fixture
def webhook(monkeypatch, crew):
    """Makes webhooks on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    crew.env["no_proxy"] = "127.0.0.1"
    made = []
    yield lambda **options: made.append(Webhook(**options)) or made[-1]
    for server in made:
        server.close()
