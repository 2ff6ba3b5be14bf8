import pytest

from inview.config.team import Agent
from inview.workers.engines.facts import (
    Setup,
)
from inview.workers.engines.fault_guard import GuardedEngine
from inview.workers.engines.gemini import Gemini, home, mirror


@pytest.fixture
def owners(tmp_path):
    return tmp_path / "the owner" / ".gemini"


@pytest.fixture
def make(tmp_path, owners):
    """A test fails if one of its engines has had a fault or a notice, unless that was built with `faulty`."""
    (tmp_path / "project").mkdir()

    healthy = []

    def make(*args, command=("gemini",), faulty=False, conversation=None, env=None, folder=None, **fields):
        agent = Agent(name="kelly", command=command, args=args, **{"cwd": str(tmp_path / "project"), **fields})
        setup = Setup(
            agent=agent,
            env={"HOME": str(owners.parent), **(env or {})},
            private=tmp_path / "private",
            mail_folder=tmp_path / "mail",
            hook=(str(tmp_path / "no such shim"), "/team/sockets/hooks", "ticket"),
            tools=("tools", "--serve"),
            conversation=conversation,
            folder=folder,
        )
        engine = GuardedEngine(Gemini, setup)
        if not faulty:
            healthy.append(engine)
        return engine

    yield make
    assert not [fault for engine in healthy for fault in (*engine.faults, *engine.notices)]


@pytest.fixture
def tend(monkeypatch):
    """What the worker does while Gemini runs, without the waits."""
    monkeypatch.setattr(home, "_TEND_EVERY", 0)
    monkeypatch.setattr(mirror, "_SETTLED_AFTER", -1)
    return lambda engine: engine.find_transcripts(0)
