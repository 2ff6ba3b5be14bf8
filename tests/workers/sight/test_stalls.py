"""A turn in which nothing at all happens, over spans of time that no test could wait for."""

import os
import signal
from types import SimpleNamespace

import pytest

from inview.workers.state.stall_cards import stalled
from support.crew import plain, throughout, until


@pytest.mark.parametrize(
    ("activity", "mail", "draws", "limit"),
    [("working", True, True, 120), ("working", False, True, 900), ("working", True, False, 900), ("idle", 1, 1, None)],
)
def test_a_turn_with_no_sign_of_life_gets_a_card_and_sooner_when_mail_waits(activity, mail, draws, limit):
    def after(seconds):
        engine, agent = SimpleNamespace(traits=SimpleNamespace(reads_screen=draws)), SimpleNamespace(name="kelly")
        facts = {"shown_activity": activity, "wants_mail": mail, "may_be_out_of_sight": False}
        facts["evidence"] = SimpleNamespace(tool_is_open=False)
        return stalled(SimpleNamespace(engine=engine, agent=agent, now=seconds, stirred_at=0, **facts))

    assert next((seconds for seconds in range(2000) if after(seconds)), None) == limit


def test_time_spent_idle_does_not_count(crew):
    (site := crew.folder.parent / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import sys\nif 'inview.workers' in sys.orig_argv:\n"
        "    from inview.workers.state import stall_cards\n    stall_cards.STALLED_AFTER = 3\n"
    )
    crew.env["PYTHONPATH"] = str(site)
    crew.up({"kelly": plain()})
    throughout(5, lambda: not crew.cards())
    crew.keyboard("kelly").press(b"x")
    throughout(1, lambda: not crew.cards())
    crew.order("kelly", "turn 'run:sleep 600'")
    until(lambda: crew.inspection("kelly").evidence.tool_hooks)
    os.kill(crew.row("kelly")["pid"], signal.SIGSTOP)
    crew.card("stalled")
