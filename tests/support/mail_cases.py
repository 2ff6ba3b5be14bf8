"""The moments at which mail can come to a real engine. Each case starts from an idle agent, and they may be chained."""

import re
from pathlib import Path

from inview.workers.mail.delivery import WAKE_LINE
from inview.workers.mock.script import Answer

from .crew import throughout, until


def read_any_mail_file(actor):
    """What a real model does with a reply that names a file."""

    def step(request):
        paths = re.findall(r"act on it: (\S+\.md)", request.said)
        unread = paths and paths[-1] not in read
        read.update(paths)
        return Answer(calls=actor.driver.read_in_parts(Path(paths[-1]))) if unread else Answer("Read.")

    read = set()
    actor.model.on("inview mail", *[step] * 20)


def _arrived_whole(actor, body):
    said = actor.model.requests[-1].said
    return all(line.strip() in said for line in body.splitlines())


def _wake_lines(actor):
    return max(request.said.count(WAKE_LINE) for request in actor.model.requests)


def while_idle(actor, body):
    actor.crew.delivered(actor.crew.send(actor.name, body))
    until(lambda: _arrived_whole(actor, body))
    actor.reaches(sight="in_sight", activity="idle")


def while_busy(actor, bodies):
    crew = actor.crew
    actor.begin(Answer("Busy.", after=(gate := actor.gate())))
    wake_lines = _wake_lines(actor)
    numbers = [crew.send(actor.name, body) for body in bodies]
    until(lambda: actor.row["mail_wait"])
    assert [crew.state_of(number) for number in numbers] == ["queued"] * len(bodies)
    gate.set()
    crew.delivered(numbers[-1])
    until(lambda: all(_arrived_whole(actor, body) for body in bodies))
    assert _wake_lines(actor) == wake_lines


def behind_a_draft(actor):
    """This comes first in a chain, since it expects that the model has been asked nothing."""
    actor.insert_mode()
    actor.press(b"half a thought")
    until(lambda: "half a thought" in actor.screen)
    actor.press(actor.driver.line_start)  # This leaves the cursor where an empty box has it.
    number = actor.crew.send(actor.name, "Behind a draft.")
    until(lambda: "draft" in (actor.row["mail_wait"] or ""))
    throughout(2, lambda: not actor.model.requests and not actor.shows("inview mail"))
    actor.press(actor.driver.line_end)
    actor.press(actor.driver.erase)
    actor.crew.delivered(number)
    assert not actor.model.saw("half a thought")


def behind_a_dialog(actor):
    """The actor must not approve tools by itself."""
    crew, approved = actor.crew, actor.folder / "approved"
    actor.begin(actor.shell(f"touch {approved}"))
    actor.reaches(activity="blocked")
    number = crew.send(actor.name, "Behind a dialog.")
    throughout(4, lambda: crew.state_of(number) == "held" and not approved.exists())
    actor.driver.choose_to_approve(actor)
    actor.press_until(actor.driver.approve, approved.exists)
    crew.delivered(number)
