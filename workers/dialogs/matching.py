"""Tells which request the dialog on screen is about, and when it has become another dialog. Pure."""

from typing import NamedTuple

from .requests import Request
from .screen_text import Words, best_shown, most_quoted, share_shown

REDRAW = 0.3  # An engine has redrawn this long after a key, and a dialog that is gone for less was only being redrawn.
_STILL_SHOWN = 0.6  # The same dialog keeps this much of the words that it has shown.


class OnScreen(NamedTuple):
    name: str  # such as "a permission prompt"
    text: str
    words: Words


def likely_shown(requests: list[Request], dialog: OnScreen) -> list[Request]:
    """Those that this dialog may be about."""
    if len(requests) < 2:
        return requests
    quoted = [requests[place] for place in most_quoted([one.letters for one in requests], dialog.text)]
    return [quoted[place] for place in best_shown([one.words for one in quoted], dialog.words)]


def was_mistaken(shown: Request, likely: list[Request], dialog: OnScreen) -> bool:
    """Hooks can come in another order than their dialogs, so the first to come may be the one that waits behind."""
    is_unchanged = share_shown(shown.words, dialog.words) >= shown.most_shown
    return shown.from_hook and shown not in likely and is_unchanged and shown.pressed_at is None


def has_moved_on(shown: Request, likely: list[Request], requests: list[Request], dialog: OnScreen, now: float) -> bool:
    """Whether the dialog is no longer that of `shown`, although the screen has had one all along."""
    if likely and not shown.from_hook:  # A hook now explains it.
        return True
    if shown.from_hook and shown not in likely:
        return True
    has_twin = len(likely) > 1 or any(one.text == shown.text for one in requests if one is not shown)
    if shown.sent and has_twin:  # Their words are the same, so any change counts.
        return dialog.text != shown.sent.screen
    has_lost_words = share_shown(shown.words, dialog.words) < shown.most_shown * _STILL_SHOWN
    has_changed = dialog.name != shown.dialog_name or has_lost_words
    if shown.sent:
        return has_changed
    if shown.pressed_at is None or now - shown.pressed_at < REDRAW:  # Nothing can have answered it yet.
        return not shown.from_hook and dialog.name != shown.dialog_name
    if not shown.from_hook and shown.entered:  # The same text may be another dialog, or a slow engine's last.
        return has_changed or dialog.text != shown.text or not shown.has_had_a_key(now)
    return has_changed or len(likely) > 1
