"""What counts as a loop."""

import pytest

from inview.config.team import BreakerRules
from inview.workers.engines.facts import Call
from inview.workers.guards import repeats


@pytest.mark.parametrize(
    ("commands", "results", "gap", "trips"),
    [
        (["ls"], ["same"], 1, True),
        (["ls"], ["same"], 6, False),
        (["ls"], ["one", "two"], 1, False),
        (["sleep 1; curl localhost"], ["same"], 1, False),
        (["ls", "sleep 1"], ["same"], 1, False),
        (["cat sleep.txt"], ["same"], 1, True),
        (["x" * 5000 + "a", "x" * 5000 + "b"], ["same"], 1, False),
    ],
    ids=["loop", "slow", "changing", "waits_within", "waits_between", "not_a_wait", "same_prefix"],
)
def test_what_trips_the_breaker(commands, results, gap, trips):
    guard, steered = repeats.RepeatBreaker(), []
    for number in range(20):
        call = Call(str(number), "Bash", {"command": commands[number % len(commands)]})
        steered.append(bool(guard.after(call, results[number % len(results)], BreakerRules(), number * gap)))
    assert steered == [False] * 7 + [trips] * 13


def test_failures_with_no_hook_are_counted_and_the_breakers_own_refusal_does_not_end_the_count():
    guard, rules, refused = repeats.RepeatBreaker(), BreakerRules(repeats=2, refuse_after=1), []
    for number in range(6):
        refusal = guard.before(call := Call(str(number), "read", {"filePath": "missing"}), rules, number)
        guard.on_failure(call, refusal or "File not found", rules, number)
        refused.append(bool(refusal))
    assert refused == [False] * 3 + [True] * 3
