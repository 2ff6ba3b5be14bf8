"""Mail that is handed over again, to an engine that keeps the text of a dropped turn."""

from types import SimpleNamespace

import pytest

from inview.config.team import Agent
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
