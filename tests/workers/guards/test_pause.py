"""Whether a paused engine is woken or restarted."""

import types
from unittest import mock

import pytest

from inview.workers.guards import pause


@pytest.mark.parametrize(
    ("refused_at", "paused_for", "longest_hook_wait", "is_safe"),
    [(99, 70, 60, False), (60, 20, 60, False), (99, 20, 60, True), (None, 70, 60, True), (99, 70, None, True)],
)
def test_an_engine_is_not_woken_to_drop_a_refusal(monkeypatch, refused_at, paused_for, longest_hook_wait, is_safe):
    monkeypatch.setattr(pause, "time", wall := types.SimpleNamespace(monotonic=lambda: 500))
    freezer = mock.Mock(frozen=False)
    guard = pause.PauseGuard(freezer, mock.Mock(now=100), lambda *_: None, "you asked", False)
    guard.hold()
    freezer.frozen, wall.monotonic = True, lambda: 500 + paused_for
    guard.hold()
    guard.end(refused_at, longest_hook_wait)
    freezer.thaw.assert_called_once_with(is_safe)
