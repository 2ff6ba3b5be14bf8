"""An owner who sits at `top`, through Textual's pilot."""

import asyncio
import contextlib
import copy
import functools
import re
import time

from textual import events

from inview.supervisor.client.client import Client
from inview.supervisor.dashboard import poller
from inview.supervisor.dashboard.app import Dashboard
from support.crew import WAIT_TIMEOUT, fake

HOSTILE = "[b]x[/nope] [@click=app.quit]y \x1b]0;z\x07"
SHOWN = "[b]x[/nope] [@click=app.quit]y \\x1b]0;z\\x07"


def piloted(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class Owner:
    def __init__(self, pilot):
        self.app, self.press, self.click = pilot.app, pilot.press, pilot.click

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def click_on(self, text):
        """The pilot's own clicks bypass the app, which times each press."""
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        for event in (events.MouseDown, events.MouseUp):
            self.app.post_message(event(None, line.index(text), y, 0, 0, 1, False, False, False))

    async def until(self, condition):
        __tracebackhide__ = True
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not (result := condition()):
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.05)
        return result

    async def sees(self, pattern):
        __tracebackhide__ = True
        return await self.until(lambda: re.search(pattern, self.screen))

    async def loses(self, pattern):
        __tracebackhide__ = True
        await self.until(lambda: not re.search(pattern, self.screen))


@contextlib.asynccontextmanager
async def watching(crew, size=(80, 24)):
    async with Dashboard(str(crew.file)).run_test(size=size) as pilot:
        yield Owner(pilot)


def staged(crew, monkeypatch, *names):
    """The status of a running team, which the test changes by hand. No process runs."""
    crew.write({name: fake() for name in names})
    status = crew.client.status() | {"running": True, "stale": False}
    for row in status["agents"]:
        row |= {"sight": "in_sight", "activity": "idle", "pid": 1}
    monkeypatch.setattr(Client, "status", lambda client: copy.deepcopy(status))
    monkeypatch.setattr(poller, "INTERVAL", 0.1)
    monkeypatch.setattr(poller.TeamPoller, "_status", lambda self: self._client.status())
    return status
