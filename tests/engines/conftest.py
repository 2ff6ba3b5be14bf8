import socket
from pathlib import Path

import pytest

from support.drivers import all_drivers
from support.stage import Stage


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.engines)


@pytest.fixture(autouse=True)
def loopback_only():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "Real engines run only through scripts/test --engines."


@pytest.fixture(params=all_drivers(), ids=lambda driver: driver.preset)
def driver(request):
    """Every real engine. A module about one engine overrides this."""
    return request.param


@pytest.fixture
def stage(crew, driver, request):
    if reason := driver.lacks.get(request.node.originalname):
        pytest.skip(reason)
    (home := crew.folder.parent / "owner").mkdir()
    crew.env = {name: crew.env[name] for name in ("PATH", "LANG", "XDG_STATE_HOME")} | {"HOME": str(home)}
    with Stage(crew, driver) as stage:
        yield stage
