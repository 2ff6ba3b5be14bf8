"""When a process is started again, and when the owner is told."""

import pytest

from inview.supervisor.keeper.restart_policy import Backoff, RestartPolicy


def test_failures_back_off_and_end_but_kills_from_outside_do_not():
    backoff = Backoff()
    assert [backoff.after(5, killed=True) for _ in range(50)] == [0] * 50
    assert [backoff.after(1, killed=False) for _ in range(4)] == [0, 0.25, 0.5, 1]
    assert not backoff.hopeless
    backoff.after(1, killed=False)
    assert backoff.hopeless


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("lengths", [[2] * 5, [31] * 5, [40, 400, 4_000, 40_000, 400_000], [7200, 1, 7200, 1, 7200]])
def test_five_ends_that_nobody_asked_for_need_the_owner_however_long_each_run_lasted(lengths, killed):
    policy, needed = RestartPolicy(), []
    for lived in lengths:
        policy.on_running(lived)
        policy.on_end(lived, killed)
        needed.append(policy.needs_owner)
    assert needed == [False] * 4 + [True]


def test_a_few_ends_are_forgotten_after_a_week_that_clearly_outlasts_them():
    def needs_owner_after(lengths):
        policy = RestartPolicy()
        for lived in lengths:
            policy.on_running(lived)
            policy.on_end(lived, killed=True)
        return policy.needs_owner

    assert not needs_owner_after([2, 2, 2, 2, 60 * 86_400])
    assert needs_owner_after([60 * 86_400] * 5)


def test_kills_that_the_owner_ordered_do_not_count():
    policy = RestartPolicy()
    for _ in range(50):
        policy.on_end(5, killed=True, asked_for=True)
    assert not policy.needs_owner


@pytest.mark.parametrize(("each", "recovery"), [(31, 300), (7200, 14_400), (400_000, 86_400)])
def test_the_trouble_is_over_once_a_run_clearly_outlasts_those_that_ended(each, recovery):
    policy = RestartPolicy()
    for _ in range(5):
        policy.on_end(each, killed=False)
    policy.on_running(recovery - 1)
    assert (policy.needs_owner, policy.hopeless) == (True, False)
    policy.on_running(recovery)
    assert not policy.needs_owner
