import pytest

from inview.workers.engines.common.programs import is_older


@pytest.mark.parametrize(
    ("version", "oldest", "older"),
    [
        ("2.1.90", "2.1.280", True),
        ("0.99.9", "0.160.0", True),
        ("0.159.0-alpha.7", "0.160.0", True),
        ("1.2", "1.2.1", True),
        ("2.1.280", "2.1.280", False),
        ("1.2", "1.2.0", False),
        ("0.60.0-nightly.20260901", "0.60.0", False),
        ("10.0.0", "9.9.9", False),
        ("unknown", "1.0.0", False),
    ],
)
def test_versions_are_compared_by_their_numbers(version, oldest, older):
    assert is_older(version, oldest) is older
