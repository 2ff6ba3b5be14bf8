"""Every real engine: dead hooks are caught by the transcript, at the default timers."""

from inview.config.loader import built_in_presets
from inview.workers.mock.script import Answer
from support.crew import fake, until


def caught_by_the_transcript(crew, actor, reason, record_property, seen=0):
    """The early rule gave the verdict, with neither timer near. The model's first `seen` answers were seen."""
    card = crew.card("out_of_sight")
    record_property("seconds from the unseen answer to the card", card["opened_at"] - actor.model.answered_at[seen])
    evidence = crew.inspection(actor.name).evidence
    assert evidence.missed is not None
    assert max(evidence.waited, evidence.unheard) < 50
    assert actor.row["reason"] == reason
    return card


def test_a_switch_that_kills_hooks_from_the_start_is_caught_and_named(stage, crew, record_property):
    kelly = stage.cast()
    cause = stage.driver.hooks_off(kelly.place)
    stage.up({"michael": fake()}, lead="michael")
    number = crew.send("kelly", "The secret errand.")
    if built_in_presets()[stage.driver.preset].get("checks_in") != "first_prompt":  # or the wake line is the prompt
        kelly.begin(Answer("Unseen."))
    caught_by_the_transcript(crew, kelly, "never_checked_in", record_property)
    crew.card("out_of_sight", saying=cause)
    until(lambda: crew.state_of(number) == "held")
    until(lambda: "Kelly is out of sight" in crew.desk("michael").mail())
    assert kelly.model.requests
    assert not kelly.model.saw("The secret errand.")
    assert len(crew.cards()) == 1


def test_hooks_that_die_in_the_middle_of_a_turn_are_caught_and_a_restart_continues(stage, crew, record_property):
    kelly = stage.cast()
    stage.up()
    gate, stall = kelly.gate(), kelly.gate()
    write = kelly.write(kelly.folder / "unseen.txt")
    cue = kelly.begin(Answer(calls=write.calls, after=gate), Answer("Never said.", after=stall))
    kelly.reaches(sight="in_sight")
    crew.cli("drill", "kelly")
    gate.set()
    caught_by_the_transcript(crew, kelly, "went_silent", record_property)
    assert "unseen.txt" in crew.cli("why", "kelly")
    number = crew.send("kelly", "Mail that was held.")
    assert crew.state_of(number) == "held"

    crew.cli("restart", "kelly")
    crew.delivered(number)
    said = kelly.model.requests[-1].said
    assert cue in said
    assert "Mail that was held." in said
    assert "carry on where you left off" in said
    until(lambda: not crew.client.cards())
    assert len(crew.cards()) == 1


def test_dead_hooks_are_caught_after_clear_and_a_restart_continues_the_new_conversation(stage, crew, record_property):
    kelly = stage.cast()
    stage.up()
    old = kelly.begin(Answer("Before."))
    until(lambda: "Before." in kelly.screen)
    kelly.reaches(sight="in_sight", activity="idle")
    crew.cli("drill", "kelly")
    kelly.type(stage.driver.clear)
    until(lambda: "Before." not in kelly.screen)
    new = kelly.begin(Answer("After."))
    caught_by_the_transcript(crew, kelly, "went_silent", record_property, seen=1)

    crew.cli("restart", "kelly")
    crew.delivered(crew.send("kelly", "Back again."))
    assert new in kelly.model.requests[-1].said
    assert old not in kelly.model.requests[-1].said


def test_of_two_agents_in_one_folder_only_the_silent_one_is_flagged(stage, crew):
    kelly, oscar = stage.cast("kelly", "shared"), stage.cast("oscar", "shared")
    oscar.config.update(env=kelly.config["env"], args=kelly.config["args"])  # one owner, so one home
    oscar.model = kelly.model
    stage.up()
    crew.cli("drill", "kelly")
    oscar.turn()
    kelly.turn()
    crew.card("out_of_sight")
    oscar.turn(oscar.shell("true"))
    assert [card["agent"] for card in crew.cards()] == ["kelly"]
    assert oscar.row["sight"] == "in_sight"


def test_with_no_transcript_the_timers_catch_dead_hooks_and_why_says_so(stage, crew):
    kelly = stage.cast()
    stage.driver.hide_transcripts(kelly.place)
    stage.expect_faults()
    stage.up(watchdog={"silence": 3})
    kelly.turn()
    kelly.reaches(sight="in_sight")
    crew.cli("drill", "kelly")
    kelly.begin(Answer("Slow.", after=kelly.gate()))
    kelly.reaches(sight="out_of_sight", reason="went_silent")
    assert crew.inspection("kelly").evidence.missed is None
    assert "Witness: missing" in crew.cli("why", "kelly")
