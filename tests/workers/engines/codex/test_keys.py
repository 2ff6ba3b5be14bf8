"""The key that submits Codex's input box."""

import pytest

from inview.workers.engines.codex.keys import submit_key
from inview.workers.engines.codex.settings import OwnersSettings


@pytest.mark.parametrize(
    ("keymap", "key"),
    [
        ({}, b"\r"),
        ({"composer": {"submit": ["ctrl-j", "enter"]}}, b"\r"),
        ({"composer": {"submit": "ctrl-j"}, "global": {"submit": "enter"}}, b"\x1b[106;5u"),
        ({"composer": {"submit": None}, "global": {"submit": "shift-alt-enter"}}, b"\x1b[13;4u"),
        ({"composer": {"submit": "ctrl-x enter"}}, b"\x1b[120;5u\r"),
        ({"composer": {"submit": ["hyper-x", "f5"]}}, b"\x1b[15;1~"),
        ({"composer": {"submit": []}}, b"\x1b[9;1u"),
    ],
)
def test_the_owners_binding_is_pressed(keymap, key):
    assert submit_key(OwnersSettings({"tui": {"keymap": keymap}})) == key
