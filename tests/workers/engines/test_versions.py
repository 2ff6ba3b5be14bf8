import pytest

from inview.workers.engines.codex import Codex
from inview.workers.engines.common.programs import is_older

# It tells its version slowly, so the run ends first.
REJECTS_ITS_FLAGS = """
case "$*" in --version) sleep 0.5; echo codex-cli {version}; exit;; esac
printf "error: unexpected argument '--no-daemon' found\\n\\nUsage: codex\\n  a\\n  b\\nTry '--help'.\\n" >&2
exit 2
"""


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


@pytest.mark.parametrize("too_old", [True, False])
def test_the_card_for_an_engine_that_rejects_its_flags_quotes_the_error_and_says_if_it_is_too_old(crew, too_old):
    script = REJECTS_ITS_FLAGS.format(version="0.152.1" if too_old else Codex.oldest_version)
    crew.up({"kelly": {"preset": "codex", "command": ["sh", "-c", script, "sh"]}})
    text = crew.card("crash_loop", saying="error: unexpected argument '--no-daemon' found")["text"]
    assert ("is too old" in text) is too_old
    assert (f"Codex 0.152.1 is too old: the oldest that inview works with is {Codex.oldest_version}" in text) is too_old
