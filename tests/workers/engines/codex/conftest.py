import sys

import pytest
from msgspec.structs import replace

from inview.config.team import Agent, Folders
from inview.workers.engines import codex
from inview.workers.engines.facts import Setup
from inview.workers.engines.fault_guard import GuardedEngine
from support.codex import (
    STAND_IN,
)


@pytest.fixture
def make(tmp_path):
    """An engine that is `healthy` must have had no fault by the end of the test."""
    healthy_engines = []

    def make(args=(), env=None, write=None, healthy=True, in_command=(), enable_hooks=False, name="codex", **setup):
        (program := tmp_path / f"{name}.py").write_text(STAND_IN)
        command = (sys.executable, str(program), *in_command)
        agent = Agent(name="kelly", command=command, cwd=str(tmp_path), args=args, folders=Folders(write=write))
        agent = replace(agent, enable_hooks=enable_hooks)
        env = {"HOME": str(tmp_path / "home")} | (env or {})
        hook = ("/my python", "shim.py")
        engine = GuardedEngine(
            codex.ENGINE,
            Setup(agent=agent, env=env, private=tmp_path, mail_folder=tmp_path / "mail", hook=hook, **setup),
        )
        if healthy:
            healthy_engines.append(engine)
        return engine

    yield make
    assert [fault for engine in healthy_engines for fault in engine.faults] == []
