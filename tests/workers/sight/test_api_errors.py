"""When an agent counts as limited, and when it tries again."""

from inview.workers.engines.facts import ApiError
from inview.workers.sight.api_errors import ApiErrorTracker


def test_a_run_of_api_errors_backs_off_until_the_model_responds():
    errors, waits, now = ApiErrorTracker(), [], 0
    for _ in range(2):
        errors.on_error(ApiError(now, "500"))
        errors.on_failed_turn()
    assert not errors.limited
    for _ in range(7):
        errors.on_error(ApiError(began := now, "500"))
        assert errors.limited
        while not errors.retry_is_due(working=False, wall=now):
            now += 1
        waits.append(now - began)
        assert not errors.limited
    assert waits == [30, 60, 120, 240, 480, 900, 900]
    errors.on_response()
    assert errors.describe("It") is None


def test_the_wait_does_not_grow_when_the_clock_is_set_back():
    errors = ApiErrorTracker()
    for _ in range(3):
        errors.on_failed_turn()
    assert [errors.retry_is_due(False, wall) for wall in (5000, 5020, 1000, 1009, 1010)] == [False] * 4 + [True]
