"""Real engines of one kind, each with a scratch home and a mock model of its own."""

import contextlib
import itertools
import threading
import time
from pathlib import Path

from inview.config.team import Agent
from inview.supervisor.doctor.trial import bare_engine
from inview.workers.mock.script import Answer, use
from inview.workers.mock.server import MockModel
from inview.workers.terminal import colours
from inview.workers.terminal.emulator import ROWS

from .crew import until
from .drivers import Place
from .set_ups import AS_ORDINARY_USER

KEY_PAUSE = 0.3  # Engines take an Enter that follows other keys at once for part of a paste.


def _letters(text):
    """Input boxes wrap a long line, and draw borders around it."""
    return "".join(filter(str.isalnum, text))


class Actor:
    def __init__(self, crew, driver, name, model, folder):
        self.crew, self.driver, self.name, self.model = crew, driver, name, model
        self.folder, home = crew.folder / folder, crew.folder.parent / "homes" / name
        for path in (self.folder, home):
            path.mkdir(parents=True, exist_ok=True)
        agent = Agent(name=name, command=(driver.preset,), cwd=str(self.folder), engine=driver.preset)
        self.engine = bare_engine(agent, home)
        rehearsal = self.engine.mock.rehearse(home, model.url)
        self.config = {
            "preset": driver.preset,
            "folder": folder,
            "args": list(rehearsal.args),
            "env": {"HOME": str(home), **rehearsal.env, **driver.env},
        }
        self.place = Place(home, self.folder, self.config)
        self._cues = (f"cue-{name}-{number}." for number in itertools.count(1))
        self._gates = []
        self.vim = False

    @property
    def row(self):
        return self.crew.row(self.name)

    @property
    def screen(self):
        return self.crew.inspection(self.name).screen

    def shows(self, text):
        """Even if it is wrapped."""
        return _letters(text) in _letters(self.screen)

    def fits(self, columns):
        return max(map(len, self.screen.splitlines()), default=0) <= columns

    def reaches(self, **fields):
        __tracebackhide__ = True
        return self.crew.reaches(self.name, **fields)

    def press(self, keys):
        self.crew.keyboard(self.name).press(keys)

    def press_until(self, keys, condition):
        """Dialogs ignore keys in their first moments."""
        for _ in range(10):
            time.sleep(1.2)
            self.press(keys)
            with contextlib.suppress(AssertionError):
                return until(condition, timeout=3)
        raise AssertionError(f"{keys} had no effect")

    def insert_mode(self):
        """In vim mode, the owner gets ready to type."""
        if self.vim and self.driver.in_normal_mode(self):
            self.press(b"i")
            until(lambda: not self.driver.in_normal_mode(self))

    def normal_mode(self):
        """In vim mode, the owner leaves the input box in normal mode."""
        if self.vim and not self.driver.in_normal_mode(self):
            self.press(b"\x1b")
            until(lambda: self.driver.in_normal_mode(self))

    def write_line(self, line):
        """The owner types a line, and has yet to press Enter."""
        self.driver.before_typing(self)
        self.insert_mode()
        self.press(line.encode())
        until(lambda: self.shows(_letters(line)[-20:]))
        time.sleep(KEY_PAUSE)

    def type(self, line):
        """The owner types a line, and Enter."""
        self.write_line(line)
        for _ in range(5):  # A busy engine may still take the Enter for a line break.
            self.press(b"\r")
            with contextlib.suppress(AssertionError):
                until(lambda: line[:10] not in (self.crew.inspection(self.name).box or ""), timeout=6)
                return
        raise AssertionError(f"{line} was never submitted")

    def cue(self, *steps):
        """A word that makes the model take these steps."""
        self.model.on(cue := next(self._cues), *steps)
        return cue

    def begin(self, *steps):
        """The owner starts a turn."""
        self.reaches(activity="idle")
        self.type(cue := self.cue(*steps))
        until(lambda: self.model.saw(cue))
        return cue

    def turn(self, *steps):
        """The owner starts a turn, and it runs to its end. Returns the last thing that the model was asked."""
        asked = []
        self.begin(*steps, lambda request: asked.append(request) or Answer(f"Finished {id(asked)}."))
        until(lambda: asked)
        until(lambda: f"Finished {id(asked)}." in self.screen)
        self.reaches(activity="idle")
        return asked[0]

    def ask_by_mail(self):
        """A turn that mail starts. Returns all that the model was last sent."""
        self.crew.delivered(self.crew.send(self.name, "Are you there?"))
        self.reaches(sight="in_sight", activity="idle")
        return self.model.requests[-1].said

    def gate(self):
        """For `Answer(after=...)`: a model that is slow until the test sets this."""
        self._gates.append(threading.Event())
        return self._gates[-1]

    def shell(self, command):
        return use(*self.driver.shell(command))

    def write(self, path, text="written"):
        return use(*self.engine.mock.write_call(Path(path), text))

    def close(self):
        for gate in self._gates:
            gate.set()


class Stage(contextlib.ExitStack):
    def __init__(self, crew, driver, set_up):
        super().__init__()
        self.crew, self.driver, self.set_up = crew, driver, set_up
        crew.env |= set_up.env
        if set_up.not_root:
            crew.wrapper = AS_ORDINARY_USER
        self.actors = {}
        self._faults_expected = False

    def expect_faults(self):
        """For a test that gives inview's code for the engine something that it cannot read."""
        self._faults_expected = True

    def unexpected_faults(self):
        """By agent. A healthy engine must cause none, since each is shown to the owner."""
        client = self.crew.client
        if self._faults_expected or not self.crew.state.exists() or not client.running:
            return {}
        return {name: faults for name in client.names() if (faults := self.crew.row(name)["faults"])}

    def cast(self, name="kelly", folder=None, auto_approve=True, driver=None):
        driver = driver or self.driver
        model = self.enter_context(MockModel())
        actor = self.actors[name] = Actor(self.crew, driver, name, model, folder or name)
        self.callback(actor.close)
        if auto_approve:
            driver.auto_approve(actor.place)
        if self.set_up.vim and driver.has_vim_mode:
            driver.vim_mode(actor.place)
            actor.vim = True
        if self.set_up.screen_reader:
            driver.screen_reader_mode(actor.place)
        return actor

    def up(self, others=None, wait=True, **config):
        if self.set_up.light:
            self.crew.state.mkdir(exist_ok=True)
            colours.store(str(self.crew.state / "colours.json"), colours.Colours((0, 0, 0), (255, 255, 255)))
        self.crew.up({name: actor.config for name, actor in self.actors.items()} | (others or {}), **config)
        for actor in self.actors.values() if self.set_up.columns else ():
            self._narrow(actor, self.set_up.columns)
        for actor in self.actors.values() if wait else ():
            actor.reaches(activity="idle")

    def _narrow(self, actor, columns):
        self.crew.inspection(actor.name)  # Its terminal is there once its worker answers.
        self.crew.keyboard(actor.name).resize(columns, ROWS)
        until(lambda: actor.fits(columns))
