"""A turn in which nothing at all happens, over spans of time that no test could wait for."""

from types import SimpleNamespace

import pytest

from inview.workers.state.stall_cards import stalled


@pytest.mark.parametrize(
    ("activity", "mail", "draws", "limit"),
    [("working", True, True, 120), ("working", False, True, 900), ("working", True, False, 900), ("idle", 1, 1, None)],
)
def test_a_turn_with_no_sign_of_life_gets_a_card_and_sooner_when_mail_waits(activity, mail, draws, limit):
    def after(seconds):
        engine, agent = SimpleNamespace(traits=SimpleNamespace(reads_screen=draws)), SimpleNamespace(name="kelly")
        facts = {"shown_activity": activity, "wants_mail": mail, "may_be_out_of_sight": False}
        return stalled(SimpleNamespace(engine=engine, agent=agent, now=seconds, stirred_at=0, **facts))

    assert next((seconds for seconds in range(2000) if after(seconds)), None) == limit
