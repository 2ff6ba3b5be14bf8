import time

import pytest

from inview.supervisor.client import actions
from inview.workers.mock.script import Answer
from support.owner import OwnerTerminal
from support.stage import KEY_PAUSE


def test_the_owner_takes_a_turn_through_attach_and_stays_through_a_restart(stage, crew):
    kelly = stage.cast()
    stage.up()
    with OwnerTerminal(crew, "attach", "kelly", columns=100, rows=30) as owner:
        owner.shows("Ctrl-] detaches")
        owner.mirrors(crew, "kelly")
        owner.press((cue := kelly.cue(Answer("Heard through attach."))).encode())
        owner.shows(cue)
        time.sleep(KEY_PAUSE)
        owner.press(b"\r")
        owner.shows("Heard through attach.")
        kelly.reaches(activity="idle")

        actions.restart(crew.client, "kelly")
        owner.until(lambda: kelly.row["activity"] == "idle")
        owner.mirrors(crew, "kelly")
        owner.press(b"\x1b[O\x1b[I")
        crew.delivered(crew.send("kelly", "No reply or report was left in the input box."))

        owner.press(b"\x1b[93;5u")
        assert owner.ends() == 0
        assert owner.restored
    assert not crew.cards()

    conversation = crew.inspection("kelly").conversation[:8]  # Gemini's file names hold only this much.
    crew.file.unlink()
    assert conversation in crew.cli("down").partition("without inview:\n  kelly: cd ")[2]


@pytest.mark.thorough
def test_a_line_about_a_teammate_leaves_a_streaming_engine_whole_and_a_key_goes_to_its_dialog(stage, crew):
    kelly, ann = stage.cast(), stage.cast("ann", auto_approve=False)
    stage.up()
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.shows("Ctrl-] detaches")
        owner.mirrors(crew, "kelly")
        crew.send("ann", ann.cue(ann.shell("touch asked.made")))
        owner.shows("Ctrl-\\ goes there.")
        assert "Ann asks to run a command" in owner.emulator.text()
        assert owner.bells == 1

        lines = [f"Row {number} of 日本語." for number in range(80)]
        crew.send("kelly", kelly.cue(kelly.shell("sleep 2; seq 40"), Answer("\n\n".join(lines))))
        owner.shows(lines[-1])
        owner.shows("Ann needs you: Ctrl-\\")
        owner.until(lambda: kelly.row["turn"] and not kelly.row["done"])
        was_on_main_screen = not owner.snapshot.alternate
        owner.press(b"\x1c\r")
        owner.shows("Keys were dropped")
        owner.until(lambda: "asked.made" in owner.emulator.text() and "Attached" not in owner.emulator.text())
        owner.mirrors(crew, "ann")
        assert crew.row("ann")["activity"] == "blocked"
        assert not (ann.folder / "asked.made").exists()

        engines_own = actions.inspect(crew.client, "kelly", scrollback=True).screen
        owner.press(b"\x1d")
        assert (owner.ends(), owner.restored) == (0, True)
        kept = owner.emulator.contents()
        assert "Ctrl-\\" not in kept
        if was_on_main_screen:
            assert [kept.count(line) for line in lines] == [engines_own.count(line) for line in lines]
