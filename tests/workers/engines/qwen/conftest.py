import pytest

from inview.config.team import Agent
from inview.workers.engines import qwen
from inview.workers.engines.facts import (
    Setup,
)
from inview.workers.engines.fault_guard import GuardedEngine


@pytest.fixture
def make(tmp_path, monkeypatch):
    """A test fails if one of its engines has had a fault, unless that was built with `faulty`."""
    monkeypatch.setattr(qwen.paths, "system_folder", lambda: tmp_path / "system")
    for name in ("private", "project"):
        (tmp_path / name).mkdir()

    healthy = []

    def make(*args, command=("qwen",), faulty=False, env=None, hook=("shim",), enable_hooks=False, **setup):
        agent = Agent(
            name="kelly", command=command, cwd=str(tmp_path / "project"), args=args, enable_hooks=enable_hooks
        )
        places = {"private": tmp_path / "private", "mail_folder": tmp_path / "mail"}
        env = {"HOME": str(tmp_path), **(env or {})}
        engine = GuardedEngine(qwen.ENGINE, Setup(agent=agent, env=env, hook=hook, **places, **setup))
        if not faulty:
            healthy.append(engine)
        return engine

    yield make
    assert not [fault for engine in healthy for fault in engine.faults]
