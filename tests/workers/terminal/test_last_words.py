"""A card quotes a dead engine, but not what the engine quotes from its settings."""

import pytest

from inview.workers.terminal.emulator import Terminal
from inview.workers.terminal.last_words import last_words


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("error: unexpected argument '--no-daemon' found", "error: unexpected argument '--no-daemon' found"),
        ('invalid type: string "hunter2", expected a boolean', 'invalid type: string "…", expected a boolean'),
        ("unknown variant `hunter2`", 'unknown variant "…"'),
        ("""Unexpected token, ..."key": hunter2}" is not valid JSON""", 'Unexpected token, ..."…" is not valid JSON'),
        ("invalid value 'hunter2' for api_key, so it can't run", 'invalid value "…" for api_key, so it can\'t run'),
        ("unknown option `--foo`: it is gone, see `x help`", 'unknown option `--foo`: it is gone, see "…"'),
        ("line 2, column 22:\r\n    api_key: hunter2: y\r\n                    ^", "line 2, column 22:"),
        ("apiKey: hunter2 oops\r\n                ^^^^\r\n\r\nSyntaxError: oops", "SyntaxError: oops"),
        ("Bad JSON.\r\n   Line 3: key: hunter2,\r\n      ^\r\n   Line 4: hunter2\r\nEnd.", "Bad JSON. End."),
        ('Bad value "hunter2', 'Bad value "…"'),
        (f"Bad file.\r\n3 | key = {'hunter2' * 50}\r\n  | ^\r\nBad string.", "Bad file. Bad string."),
        ("error: no '--x'\r\n\r\n  tip: a\r\n\r\nUsage: b\r\n  c\r\n\r\nTry '--help'.", "error: no '--x'"),
        ("Unknown argument: x\r\nUsage: b\r\n" + "  an option\r\n" * 60, "Unknown argument: x"),
        ("work\r\n" * 20 + "error: a tool's\r\nUsage: b\r\none\r\ntwo\r\nthree", "one two three"),
    ],
)
def test_quotations_are_left_out(printed, expected):
    terminal = Terminal(lambda _: None)
    terminal.feed(printed.encode())
    assert last_words(terminal.contents()) == expected
