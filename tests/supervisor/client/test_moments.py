"""The ways to write a time for `--since`."""

import time
from datetime import datetime

import pytest

from inview.supervisor.client.moments import moment

NOW = datetime(2027, 3, 15, 8, 30)


@pytest.fixture(autouse=True)
def clocks_changed_yesterday(monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("90", "2027-03-15 08:28:30"),
        ("8h", "2027-03-15 00:30"),
        ("2d", "2027-03-13 08:30"),
        ("1w", "2027-03-08 08:30"),
        (" Today ", "2027-03-15"),
        ("yesterday", "2027-03-14"),
        ("7:05", "2027-03-15 07:05"),
        ("22:00", "2027-03-14 22:00"),
        ("2027-01-31", "2027-01-31"),
        ("2027-01-31 18:00", "2027-01-31 18:00"),
        ("2027-01-31T18:00Z", "2027-01-31 13:00"),
    ],
)
def test_a_moment_is_local_and_in_the_past(text, meant):
    assert moment(text, NOW.timestamp()) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("text", ["", "soon", "-3h", "25:00", "2027-13-01", "9" * 30 + "d", "2027-03-16"])
def test_anything_else_is_refused_by_name(text):
    with pytest.raises(ValueError, match=f"'{text}' is (not a time|in the future)"):
        moment(text, NOW.timestamp())
