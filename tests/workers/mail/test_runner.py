"""Mail that is handed over again, to an engine that keeps the text of a dropped turn."""

from types import SimpleNamespace

import pytest

from inview.config.bridges import BRIDGES
from inview.config.team import Agent
from inview.supervisor.bus import messages as m
from inview.supervisor.bus.messages import Letter
from inview.workers.engines.codex import Codex
from inview.workers.engines.facts import Setup
from inview.workers.engines.fault_guard import GuardedEngine
from inview.workers.mail.runner import DeliveryRunner


@pytest.mark.parametrize(("first", "second"), [("Pay.", "Next."), ("Pay <it>.", "Next."), ("Pay.", "Next <one>.")])
def test_its_text_is_left_out_only_if_the_conversation_has_it(tmp_path, first, second):
    agent = Agent(name="kelly", command=("x",), cwd=str(tmp_path), bridge="hooks")
    engine = GuardedEngine(Codex, Setup(agent=agent, env={}, private=tmp_path, mail_folder=tmp_path, hook=()))
    mail = DeliveryRunner("run", engine, None, SimpleNamespace(now=0), ())
    letters = [Letter(1, "owner", first), Letter(2, "owner", second)]
    given = mail.text_for_reply(letters[:1])
    mail.on_received((1,))
    given += mail.text_for_reply(letters)
    filed = "".join(file.read_text() for file in engine.mail_folder().glob("mail-*.md"))
    assert [given.count(first), first in filed] == ([0, True] if "<" in first else [1, "<" in second])


def test_an_opening_and_a_carry_on_that_could_not_be_stored_are_asked_again():
    asked, stored, clock = [], [], SimpleNamespace(now=0)
    agent = SimpleNamespace(name="kelly", bridge_traits=BRIDGES["hooks"])
    traits = SimpleNamespace(takes_mail_after_tools=False, has_transcript=False, reads_screen=True, enter_delay=0)
    engine = SimpleNamespace(traits=traits, setup=SimpleNamespace(agent=agent))
    requests = SimpleNamespace(ask=lambda _to, message, on_reply: asked.append((message, on_reply)))
    mail = DeliveryRunner("run", engine, requests, clock, ())
    mail.open_conversation(True, lambda: stored.append("opening"))
    mail.send_carry_on("Carry on.", lambda: stored.append("carry-on"))
    for _, on_reply in asked:
        on_reply(m.Refused("Nothing was stored."))
    mail.step()
    assert (len(asked), stored) == (2, [])
    clock.now += 60
    mail.step()
    assert [message for message, _ in asked[2:]] == [message for message, _ in asked[:2]]
    asked[2][1](m.Done())
    asked[3][1](m.Accepted(1, "kelly", "queued", ""))
    clock.now += 60
    mail.step()
    assert (len(asked), stored) == (4, ["opening", "carry-on"])
