"""Every real engine: a reply that is not obeyed is caught by its effect, and one that is obeyed raises nothing."""

from pathlib import Path

from inview.workers.mock.script import Answer
from support.crew import fake, until


def drop_replies(crew):
    """Hooks still arrive, and the engine hears nothing back, as if an update had changed the form of a reply."""
    shim = Path(crew.client.paths.shim)
    shim.write_text("import posix\nposix.dup2(posix.open('/dev/null', posix.O_WRONLY), 1)\n" + shim.read_text())


def test_ignored_mail_is_not_delivered_and_an_ignored_refusal_is_reported_as_what_it_was(stage, crew):
    kelly = stage.cast()
    stage.up({"michael": fake(folder="kelly/michael")})
    target, shim = kelly.folder / "michael/report", Path(crew.client.paths.shim).read_text()
    kelly.turn(kelly.write(target), kelly.shell("exit 3"), kelly.write(kelly.folder / "own"))
    until(lambda: [text.startswith("inview refused") for text in crew.history("refusal")] == [True])
    until(lambda: crew.inspection("kelly").trusted == ("prompt", "response", "tool", "usage"))
    assert not (target.exists() or crew.cards())

    kelly.begin(
        Answer(calls=kelly.shell("true").calls, after=(gate := kelly.gate())), *stage.driver.team_tool("read_inbox", {})
    )
    number = crew.send("kelly", "Read in mid-turn.")
    until(lambda: kelly.row["mail_wait"])
    gate.set()
    crew.delivered(number)
    kelly.reaches(activity="idle", degraded=[])
    assert kelly.model.requests[-1].said.count("Read in mid-turn.") == 1

    drop_replies(crew)
    number = crew.send("kelly", "The secret errand.")
    kelly.reaches(sight="out_of_sight", reason="replies_ignored")
    crew.card("out_of_sight", saying=f"mail {number}")
    until(lambda: crew.state_of(number) == "held")
    assert not kelly.model.saw("The secret errand.")

    kelly.turn(kelly.write(target))
    crew.card("out_of_sight", saying=str(target))
    assert target.exists()
    assert [str(target) in text for text in crew.history("reply_ignored")] == [True]
    assert len([text for text in crew.history("refusal") if text.startswith("inview refused")]) == 1

    Path(crew.client.paths.shim).write_text(shim)
    crew.cli("restart", "kelly")
    crew.delivered(number)
    assert kelly.model.saw("The secret errand.")
    assert len(crew.cards()) == 1
