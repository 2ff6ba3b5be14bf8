"""A recording made ready to play: encoded once, and with its unseen work repeated for as long as is needed."""

import itertools
import json
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from . import mutations
from . import recording as r

LONGEST_UNSEEN = 25 * 60  # longer than any state may excuse silence
_ID = re.compile(r'"[\w.]*(?:\bid|_id|Id|ID|[uU]uid)": "([^"]{8,})"')
_ISO_TIME = re.compile(r'(?<=")\d{4}-\d\d-\d\dT[\d:.]+Z(?=")')
_EPOCH = re.compile(r"(?<=: )1\d{9}(\d{3})?(?=[,}.])")


class Cue(NamedTuple):
    """A moment, with what a mutation needs to know of it."""

    moment: r.AnyMoment
    source: str = ""
    kind: tuple[str, ...] = ()
    contents: dict | None = None
    data: bytes = b""
    origin: tuple[int, bytes] = (0, b"")  # which repeat it belongs to, and the recorded bytes that it repeats

    def after(self, mutation):
        """Its bytes and its label once the engine has been updated, or None if it no longer comes."""
        label = getattr(self.moment, "label", "")
        if not (mutation and mutation.applies_to(self.source, self.kind)):
            return self.data, label
        changed = mutations.mutate(mutation, self.contents, label)
        return None if changed is mutations.DROPPED else (json.dumps(changed[0]).encode(), changed[1])


def _cue(moment, origin=None):
    if not isinstance(moment, r.Hook | r.Line):
        return Cue(moment)
    source, kind, contents = mutations.describe(moment)
    data = json.dumps(contents).encode()
    return Cue(moment, source, kind, contents, data, origin or (0, data))


class Script:
    def __init__(self, engine, scenario, recording):
        self.engine, self.scenario, self.header = engine, scenario, recording.header
        self.cues = [_cue(moment) for moment in recording.moments]
        if scenario.repeats_from:  # The last work has time to be flagged before it is done again.
            self.cues.append(Cue(r.Mark(self.cues[-1].moment.at + 5, "rested")))
        self._repeats = {}

    def repeats(self):
        """The unseen work again and again, with new ids and times."""
        if not self.scenario.repeats_from:
            return
        start = next(n for n, cue in enumerate(self.cues) if _is_mark(cue, self.scenario.repeats_from))
        length = int(self.cues[-1].moment.at - self.cues[start].moment.at) + 2
        for number in itertools.takewhile(lambda n: n * length < LONGEST_UNSEEN, itertools.count(1)):
            if number not in self._repeats:
                self._repeats[number] = self._repeat(start, number, number * length)
            yield self._repeats[number]

    def _repeat(self, start, number, later):
        earlier, again = (
            b"".join(cue.data for cue in part).decode() for part in (self.cues[:start], self.cues[start:])
        )
        new_ids = {found for found in _ID.findall(again) if found not in earlier}
        ids = re.compile("|".join(map(re.escape, sorted(new_ids, key=len, reverse=True))) or "$^")
        cues = []
        for cue in self.cues[start:]:
            moment = replace(cue.moment, at=cue.moment.at + later)
            if isinstance(moment, r.Line):
                text = _shifted(ids.sub(lambda found: f"{found[0]}r{number}", cue.data.decode()), later)
                cues.append(_cue(replace(moment, record=json.loads(text)), (number, cue.data)))
            elif not isinstance(moment, r.Hook | r.Mark):
                cues.append(Cue(moment))
        return cues


def _is_mark(cue, name):
    return isinstance(cue.moment, r.Mark) and cue.moment.name == name


def _shifted(text, seconds):
    def iso(found):
        moment = datetime.fromisoformat(found[0]) + timedelta(seconds=seconds)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    return _EPOCH.sub(lambda found: str(int(found[0]) + seconds * (1000 if found[1] else 1)), _ISO_TIME.sub(iso, text))
