import pytest

from inview.workers.engines.facts import Event, Hook, Prompted, TurnEnded
from inview.workers.sight.hook_gaps import HookGaps


def turn(gaps, *steps):
    for step in steps:
        if isinstance(step, Event):
            gaps.on_hook(Hook(event=step, name=""))
        else:
            gaps.on_record(step)
    gaps.on_idle()


@pytest.mark.parametrize(("first", "turns"), [((), 3), ((Event.PROMPT,), 1)])
def test_turns_before_a_wake_line_lacked_their_prompt_hook_only_if_none_has_ever_come(first, turns):
    gaps = HookGaps()
    turn(gaps, *first, Event.TURN_END)
    turn(gaps, Event.TURN_END)
    assert not gaps.turns_without_prompt_hook
    gaps.on_wake_line()
    turn(gaps, Event.TURN_END)
    assert gaps.turns_without_prompt_hook == turns


@pytest.mark.parametrize(("outcomes", "turns"), [(["done"], 2), (["interrupted"], 0), (["interrupted", "done"], 0)])
def test_a_finished_turn_that_a_hook_calls_interrupted_lacks_its_end_hook(outcomes, turns):
    gaps = HookGaps()
    for _ in range(2):
        turn(gaps, Event.PROMPT, Prompted(0, None), *(TurnEnded(0, one) for one in outcomes), Event.INTERRUPTED)
    assert gaps.turns_without_end_hook == turns
