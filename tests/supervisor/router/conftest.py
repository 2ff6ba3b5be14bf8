import contextlib

import pytest

from support.router import InMemoryRouter


@pytest.fixture
def router():
    with contextlib.closing(InMemoryRouter("michael", "kelly", "oscar")) as router:
        yield router
