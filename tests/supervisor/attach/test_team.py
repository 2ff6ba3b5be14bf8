"""An attached owner hears of the rest of the team, and goes from agent to agent."""

import os
import signal
import time
from pathlib import Path

from inview.supervisor.attach.key_guard import READING_TIME
from inview.supervisor.client import actions
from support.crew import fake, until
from support.owner import OwnerTerminal

NEXT = b"\x1c"


def test_a_dialog_elsewhere_rings_and_one_key_goes_there(crew):
    crew.up({"kelly": fake(), "ann": fake()})
    assert "name one: kelly, ann" in crew.refused("attach")
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.shows("Ctrl-\\ goes to whoever needs you")
        owner.press(NEXT)
        owner.shows("No other agent needs you.")
        crew.order("kelly", "say '\x1b[?1002h\x1b[>1u'")
        owner.mirrors(crew, "kelly")

        crew.order("ann", "dialog")
        owner.shows("Ctrl-\\ goes there.")
        lines = [f"line {number} 日本語" for number in range(60)]
        for line in lines:
            crew.order("kelly", f"say '{line}'")
            owner.shows(line)
        owner.shows("fake>")  # The engine draws its prompt apart from the line before.
        owner.shows("Ann needs you: Ctrl-\\")
        assert owner.bells == 1

        owner.press(b"\x1b[92;5u\r")
        owner.shows("Keys were dropped")
        owner.shows("Allow this?")
        assert "\n".join([*lines, "fake> Ask me anything\n"]) in owner.emulator.contents()
        assert "needs you:" not in owner.emulator.contents()
        assert not owner.emulator.mode(1002)
        assert owner.emulator.get("kitty_keyboard_flags", "uint8_t") == 0
        owner.mirrors(crew, "ann")
        assert not crew.desk("ann").journal("dialog_key")
        assert (crew.row("kelly")["attended"], crew.row("ann")["attended"]) == (False, True)
        owner.press(b"\x1d")
        assert (owner.ends(), owner.restored, owner.bells) == (0, True, 1)
        owner.shows("Detached from Ann.")

    with OwnerTerminal(crew, "attach", "ann") as owner:
        owner.press(b"\r")  # The owner has pressed Enter twice at the shell.
        owner.shows("Keys were dropped")
        owner.shows("Allow this?")
        assert not crew.desk("ann").journal("dialog_key")

    with OwnerTerminal(crew, "attach") as owner:
        owner.shows("Allow this?")
        time.sleep(READING_TIME + 0.1)
        owner.press(b"\r")
        until(lambda: crew.desk("ann").journal("dialog_key"))
        assert owner.bells == 0


def test_an_outage_of_this_agent_and_a_dead_watchdog_are_shown(crew):
    crew.up({"kelly": fake()})
    crew.turn("kelly")
    with OwnerTerminal(crew, "attach") as owner:
        owner.mirrors(crew, "kelly")
        crew.order("kelly", "hooks off", "turn work:3")
        owner.shows("See `inview status`.")
        assert "Kelly" in owner.emulator.text()
        assert owner.bells == 1

        os.kill(watchdog := crew.client.pid("watchdog"), signal.SIGSTOP)
        try:
            owner.shows("STALE")
        finally:
            os.kill(watchdog, signal.SIGCONT)
        assert owner.bells == 2
        owner.until(lambda: "STALE" not in owner.emulator.text())

        owner.resize(50, 12)
        owner.until(lambda: owner.emulator.text().rstrip().endswith(" " * 25 + "Kelly: out of sight"))
        assert owner.emulator.contents().count("Kelly") == 1
        actions.restart(crew.client, "kelly")
        crew.reaches("kelly", sight="in_sight")
        owner.mirrors(crew, "kelly")


def test_a_socket_that_cannot_be_made_has_its_own_card_until_it_can(crew):
    crew.up({"kelly": fake()})
    actions.stop(crew.client, "kelly")
    crew.reaches("kelly", sight="stopped")
    (in_the_way := Path(crew.client.paths.socket("terminal", "kelly"))).unlink(missing_ok=True)
    in_the_way.mkdir()
    crew.cli("start", "kelly")
    crew.card("no_attach", "its socket could not be made")
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.shows("`inview attach` cannot work")
        in_the_way.rmdir()
        owner.shows("fake>")
        owner.mirrors(crew, "kelly")
    assert [card["kind"] for card in crew.cards()] == ["no_attach"]


def test_the_signal_of_the_next_key_does_not_end_top(crew):
    """The moments in which the key sends it, as the terminal is handed over and back, are too short to aim at."""
    crew.up({"kelly": fake()})
    with OwnerTerminal(crew, "top") as owner:
        owner.shows("in sight")
        owner.press(b"\r")
        owner.shows("fake>")
        owner.until(lambda: crew.row("kelly")["attended"])
        owner.process.kill(signal.SIGQUIT)
        owner.press(b"\x1d")
        owner.shows("Detached from Kelly.")
