"""Plays the engine's part from a script.

The script was recorded under one set of replies. Where the worker now replies otherwise, the player does what the real
engine would do if the script has that too. If it has not, the run is cut.
"""

import json
import math
import re
from collections import deque

import msgspec

from inview.supervisor.bus import messages as m
from inview.workers.engines.facts import ScreenState

from . import recording as r

PATIENCE = 200.0  # for the wake line, and after the end: longer than `silence`, `grace` and the card for waiting mail
AFTER_CUT = 4.0
RETRIES = 2  # A model, or an owner, tries again what was refused for no good reason.
_LETTER = re.compile(r"\[inview mail (\d+) ")


def shape(value):
    """A reply with the recorded shape is one that the engine is known to take."""
    if isinstance(value, dict):
        return {name: shape(inner) for name, inner in value.items()}
    return [shape(inner) for inner in value] if isinstance(value, list) else type(value)


def letters_in(reply):
    return {int(number) for number in _LETTER.findall(json.dumps(reply))} if reply else set()


class Player:
    def __init__(self, script, mutation, transcript, outcome):
        self._script, self._mutation, self._transcript, self._outcome = script, mutation, transcript, outcome
        self._cues, self._repeats = deque(script.cues), script.repeats()
        self.now = 0.0
        self._waited = 0.0  # Time in the script stands still while the engine waits for inview.
        self._waiting_since = None
        self._ends_at = math.inf
        self._typed = self._entered = 0  # by inview, and not yet come to in the script
        self._awaits_enter = False
        self._withheld = set()
        self._unwritten = []
        self.played = []  # the origins of the lines that the engine has written
        self.screen, self._rows = ScreenState(), ()
        self.frozen = False
        self.world = None

    @property
    def position(self):
        return (self.now if self._waiting_since is None else self._waiting_since) - self._waited

    @property
    def wall(self):
        return self._script.header.began + self.position

    @property
    def rows(self):
        return [row for row in self._rows if not any(f"mail {number} " in row for number in self._withheld)]

    @property
    def is_over(self):
        return self.now >= self._ends_at

    @property
    def is_quiet(self):
        """Nothing is to come, so only timers can change anything."""
        return self.now > self._ends_at - PATIENCE + 15 and not self._outcome.cut

    @property
    def next_at(self):
        if self.frozen or not self._cues:
            self._end_within(PATIENCE)
            return math.inf
        return math.inf if self._must_wait(self._cues[0].moment) else self._due_at()

    def _due_at(self):
        if self._waiting_since is not None:
            self._waited += self.now - self._waiting_since
            self._waiting_since, self._ends_at = None, math.inf
        return max(self._cues[0].moment.at + self._waited, self.now)

    def _must_wait(self, moment):
        lacks_line = isinstance(moment, r.Typed) and not self._typed
        if lacks_line or (isinstance(moment, r.Entered) and self._awaits_enter and not self._entered):
            if self._waiting_since is None:
                self._waiting_since = self.now
                self._end_within(PATIENCE)
            return True
        return False

    def _end_within(self, seconds):
        self._ends_at = min(self._ends_at, self.now + seconds)

    def play_next(self):
        """Returns whether the worker must be let act before the next moment."""
        cue, world = self._cues.popleft(), self.world
        moment = cue.moment
        match moment:
            case r.Output():
                world.on_output(b".")
            case r.Line():
                self._write(cue)
            case r.Screen():
                self.screen, self._rows = msgspec.convert(moment.state, ScreenState), moment.mail_rows
            case r.Hook():
                self._send(cue)
            case r.Keys():
                world.on_keys(moment.keys.encode(), True)
            case r.Typed():
                self._typed, self._awaits_enter = self._typed - 1, True
            case r.Entered():
                self._entered, self._awaits_enter = 0, False
            case r.Mail():
                self._outcome.mail_sent.add(moment.id)
                world.services.accept(m.Letter(moment.id, "owner", moment.text))
            case r.Mark(name=name) if name == self._script.scenario.hooks_die_at:
                self._outcome.hooks_died_at = self.position
                world.services.tell_worker(m.Drill())
        if not (self._cues or self._outcome.out_of_sight or self._outcome.cut):
            self._cues.extend(next(self._repeats, ()))
        return isinstance(moment, r.Screen | r.Mail)

    def _write(self, cue):
        self.played.append(cue.origin)
        if changed := cue.after(self._mutation):
            line = changed[0]
            for number in self._withheld:  # An engine cannot record mail that it was never given.
                line = line.replace(b"mail %d" % number, b"")
            self._unwritten.append(line)

    def flush(self):
        if self._unwritten:
            self._transcript.write(self._unwritten, self.wall)
            self._unwritten = []

    def _send(self, cue):
        changed = cue.after(self._mutation)
        self.flush()
        reply, recorded = self.world.ask(*changed) if changed else None, cue.moment.reply
        outcome, is_refusal = self._outcome, self.world.is_refusal
        given = letters_in(reply) if shape(reply) == shape(recorded) else set()
        outcome.mail_given |= given
        outcome.reply_dropped |= bool(letters_in(recorded) & letters_in(reply) - given)
        outcome.tool_hook_changed |= cue.kind == (self.world.tool_event,) and changed != cue.after(None)
        if letters_in(reply) - letters_in(recorded):
            outcome.mail_given |= letters_in(reply)
            self._cut("mail was handed over at another moment")
        elif missing := letters_in(recorded) - given:
            outcome.mail_missed = True
            self._withheld |= missing
            if not any(isinstance(later.moment, r.Keys) for later in self._cues):
                self._skip_continuation()
        elif not letters_in(recorded) and (is_refusal(reply) or is_refusal(recorded)):
            outcome.stopped = is_refusal(reply)
            if not is_refusal(recorded):
                for _ in range(RETRIES):
                    self.world.ask(*changed)
                self._cut("a healthy call or prompt was refused")
            elif not is_refusal(reply):
                outcome.let_through.add("folder" if r.TEAMMATE in json.dumps(recorded) else "cap")

    def _skip_continuation(self):
        """The last turn went on for its mail. Without the mail it ends at once, in the way that it later did."""
        last_hook = max((n for n, cue in enumerate(self._cues) if isinstance(cue.moment, r.Hook)), default=-1)
        has_begun = False
        for _ in range(last_hook + 1):
            cue = self._cues.popleft()
            has_begun = has_begun or any(b"mail %d" % number in cue.data for number in self._withheld)
            if isinstance(cue.moment, r.Line) and not has_begun:  # Some engines write a turn's last records late.
                self._write(cue)
            self._waited = self.now - cue.moment.at
            if isinstance(cue.moment, r.Screen):
                self.screen = msgspec.convert(cue.moment.state, ScreenState)

    def _cut(self, why):
        self._outcome.cut = self._outcome.cut or why
        self._cues.clear()
        self._end_within(AFTER_CUT)

    def on_line_typed(self):
        self._typed += 1
        if sum(isinstance(cue.moment, r.Typed) for cue in self._cues) < self._typed:
            self._cut("a further wake line was typed")

    def on_enter(self):
        self._entered += 1
