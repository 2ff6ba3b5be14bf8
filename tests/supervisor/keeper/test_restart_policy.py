"""When a process is started again, and when the owner is told."""

from inview.supervisor.keeper.restart_policy import Backoff


def test_failures_back_off_and_end_but_kills_from_outside_do_not():
    backoff = Backoff()
    assert [backoff.after(5, killed=True) for _ in range(50)] == [0] * 50
    assert [backoff.after(1, killed=False) for _ in range(4)] == [0, 0.25, 0.5, 1]
    assert not backoff.hopeless
    backoff.after(1, killed=False)
    assert backoff.hopeless
