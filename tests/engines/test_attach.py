import time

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
