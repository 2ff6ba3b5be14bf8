"""Turns what the tap wrote during one real run into a recording that is small, and says nothing of the machine."""

import json
import os
import re
import sys
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from . import recording as r

TESTS = Path(__file__).parents[2]
LONGEST_TEXT, LONGEST_LIST = 200, 8
# Engines log their prompts, their tools' schemas and facts about the machine under these names.
LEFT_OUT = ("tools", "entries", "systemPrompt", "betas", "addedLines", "base_instructions")
_HOOK_IN = """
import sys
if "inview.workers" in sys.orig_argv:
    sys.path.append({tests!r})
    from bench.drift import tap
    tap.install({folder!r})
"""


class Recorder:
    def __init__(self, crew):
        """Make this before the team starts."""
        self._crew, self._root = crew, crew.folder.parent
        self._folder = self._root / "tap"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_HOOK_IN.format(tests=str(TESTS), folder=str(self._folder)))
        crew.env["PYTHONPATH"] = str(self._folder)
        self._marks = []

    def mark(self, name):
        self._marks.append(r.Mark(time.time(), name))

    def save(self, actor, run):
        crew, lines = self._crew, (self._folder / f"{actor.name}.jsonl").read_bytes().splitlines()
        start, *moments = [msgspec.json.decode(line, type=r.AnyMoment) for line in lines]
        texts = {letter["id"]: letter["text"] for letter in crew.client.mail()}
        team = json.loads(Path(crew.client.paths.team).read_text())
        team["agents"][r.TEAMMATE] |= {"command": ["teammate"], "args": []}
        header = r.Header(
            version=json.loads(Path(crew.client.paths.agent(actor.name, "memory.json")).read_text())["version"][1],
            began=round(start.at, 3),
            team=_small(team, LONGEST_TEXT * 2),
            conversation=crew.inspection(actor.name).conversation,
            transcript=(self._folder / "transcript").read_text(),
            tokens=sum(tokens.total for tokens in actor.model.spent),
        )
        kept = []
        for moment in sorted([*moments, *self._marks], key=lambda moment: moment.at):
            moment = replace(moment, at=round(moment.at - header.began, 3))
            match moment:
                case r.Hook():
                    moment = replace(moment, payload=_small(moment.payload))
                case r.Line():
                    moment = replace(moment, record=_small(moment.record))
                case r.Mail():
                    moment = replace(moment, text=texts[moment.id])
            kept.append(moment)
        r.save(r.Recording(header, kept), actor.driver.preset, run, self._root)


def _small(value, longest=LONGEST_TEXT):
    match value:
        case dict():
            return {key: type(item)() if key in LEFT_OUT else _small(item, longest) for key, item in value.items()}
        case list():
            return [_small(item, longest) for item in value[:LONGEST_LIST]]
        case str():
            return _cut(_neutral(value), longest)
    return value


def _cut(text, longest):
    """Paths stay whole, and so does what inview itself has said, which it may look for in the transcript."""
    if len(text) <= longest or (text.startswith("/") and " " not in text):
        return text
    said = re.findall(r"\[inview mail \d.*?\[end of mail \d+\]|inview(?: refused|: the owner)[^\n]*", text, re.DOTALL)
    return text if said and len(text) < longest * 5 else "\n".join([text[: min(longest, 60)].rpartition(" ")[0], *said])


def _neutral(text):
    system = os.uname()
    private = {
        os.path.realpath(TESTS.parent / ".engines"): "/engines",
        str(TESTS.parent): "/inview",
        os.path.realpath(sys.executable): "/usr/bin/python3",
        system.release: "1.0",
    }
    for old, new in private.items():
        text = text.replace(old, new)
    return re.sub(rf"\b{re.escape(system.nodename)}\b", "host", text)
