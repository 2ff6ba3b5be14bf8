"""Whether the owner counts as being at an agent's terminal."""

from inview.workers.terminal.presence import AWAY_AFTER, Presence
from inview.workers.terminal.protocol import FOCUS_IN, FOCUS_OUT
from support.crew import fake
from support.owner import OwnerTerminal

MOUSE = b"\x1b[<35;1;1M"


def test_each_sign_of_the_owner_lasts_five_minutes():
    presence, now = Presence(0), 0
    for sign in (presence.on_keys, presence.on_resize, lambda now: presence.on_reports(MOUSE, now), presence.on_keys):
        assert presence.is_there(now + AWAY_AFTER - 1)
        now += AWAY_AFTER
        assert not presence.is_there(now)
        sign(now)


def test_only_a_key_or_the_focus_ends_a_loss_of_focus():
    presence = Presence(0)
    for comes_back in (presence.on_keys, lambda now: presence.on_reports(FOCUS_OUT + FOCUS_IN, now)):
        presence.on_reports(FOCUS_IN + FOCUS_OUT + MOUSE, 1)
        presence.on_resize(2)
        assert not presence.is_there(2)
        comes_back(3)
        assert presence.is_there(3)


def test_the_table_follows_the_owner(crew):
    crew.up({"kelly": fake()})
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.until(lambda: crew.row("kelly")["attended"])
        owner.press(FOCUS_OUT)
        crew.reaches("kelly", attended=False)
        owner.press(FOCUS_IN)
        crew.reaches("kelly", attended=True)
        owner.press(b"\x1d")
        crew.reaches("kelly", attended=False)
