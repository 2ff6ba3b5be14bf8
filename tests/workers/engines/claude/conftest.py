import os

import pytest

from inview.config.team import Agent
from inview.workers.engines import claude
from inview.workers.engines.facts import (
    Setup,
)
from inview.workers.engines.fault_guard import GuardedEngine


@pytest.fixture
def make(tmp_path, monkeypatch):
    """An engine that is `healthy` must have had no fault by the end of the test."""
    healthy_engines = []
    monkeypatch.setattr(claude.paths, "MANAGED", tmp_path / "managed")
    for name in ("private", "project"):
        (tmp_path / name).mkdir()

    def make(*args, env=None, version="2.1.358", hook=("shim",), healthy=True, enable_hooks=False, **setup):
        command = ("sh", "-c", f"echo {version}")
        engine = GuardedEngine(
            claude.ENGINE,
            Setup(
                agent=Agent(
                    name="kelly", command=command, cwd=str(tmp_path / "project"), args=args, enable_hooks=enable_hooks
                ),
                env={"HOME": str(tmp_path), "PATH": os.defpath, **(env or {})},
                private=tmp_path / "private",
                mail_folder=tmp_path / "mail",
                hook=hook,
                **setup,
            ),
        )
        if healthy:
            healthy_engines.append(engine)
        return engine

    yield make
    assert [fault for engine in healthy_engines for fault in engine.faults] == []
