"""The sight rules, over spans of time that no test could wait for."""

import pytest

from inview.config.team import Agent
from inview.supervisor.watchdog.verdicts import weigh
from inview.workers.engines.facts import (
    Call,
    Event,
    Hook,
    Prompted,
    Responded,
    ScreenState,
    Spent,
    ToolFailed,
    ToolRan,
    TurnEnded,
)
from inview.workers.sight.evidence import EvidenceTracker


class Timeline:
    """The evidence of one run, at the default timers."""

    def __init__(self, **agent):
        self.agent = Agent(name="kelly", command=("x",), cwd="/", bridge="hooks", **agent)
        self.evidence = EvidenceTracker(self.agent)
        self.evidence.on_started()
        self.now, self.screen = 1.0, ScreenState()

    def hook(self, event, call=None, **fields):
        self.now += 0.01
        call = call and Call(call, "Bash")
        self.evidence.on_hook(Hook(event=event, name="", call=call, **fields), self.now, self.now)

    def record(self, kind, value):
        self.now += 0.01
        self.evidence.on_transcript(readable=True)
        fields = {ToolRan: (Call(value, "Bash"),), ToolFailed: (Call(value, "Bash"),), Spent: (value, "m", 1, 1)}
        self.evidence.on_record(kind(self.now, *fields.get(kind, (value,))), self.now)

    def turn(self, name, *, ids="", without=()):
        """A whole typed turn with one tool. `ids` is added to those in its records."""
        self.evidence.on_enter(self.now)
        for step, value in (
            (Event.PROMPT, None),
            (Prompted, name + ids),
            (Responded, name + ids),
            (Spent, name),
            (Event.BEFORE_TOOL, name),
            (Event.AFTER_TOOL, name),
            (ToolRan, name + ids),
            (Responded, name + ids),
            (Event.TURN_END, None),
            (TurnEnded, "done"),
        ):
            if step in without:
                continue
            if isinstance(step, Event):
                self.hook(step, value, turn=name)
            else:
                self.record(step, value)
            assert self.after(8) == "in_sight", step

    def after(self, seconds, drawing=True):
        for _ in range(seconds):
            self.now += 1
            if drawing:
                self.evidence.on_output(self.now)
            self.evidence.on_screen(self.screen, self.now, 1)
        verdict = weigh(self.evidence.summary(self.now), self.agent.watch)
        self.certain = verdict.certain
        return verdict.reason or verdict.sight


def test_an_engine_that_never_prints_has_only_grace_to_check_in():
    run = Timeline()
    assert (run.after(59, drawing=False), run.after(1, drawing=False)) == ("starting", "never_checked_in")


def test_grace_counts_from_the_start_and_again_after_a_dialog():
    run = Timeline()
    assert run.after(59) == "starting"
    run.screen = ScreenState("blocked")
    assert run.after(3600) == "starting"
    run.screen = ScreenState("idle")
    assert (run.after(59), run.after(1)) == ("starting", "never_checked_in")


def test_a_first_prompt_engine_may_idle_for_hours_and_its_grace_counts_from_the_prompt():
    run = Timeline(checks_in="first_prompt")
    run.screen = ScreenState("idle")
    assert run.after(8 * 3600) == "starting"
    run.record(Prompted, "turn")
    assert (run.after(59), run.after(1)) == ("starting", "never_checked_in")


def test_silence_counts_seconds_with_output_and_only_unbroken_quiet_resets_it():
    run = Timeline()
    run.hook(Event.START)
    assert [run.after(170), run.after(180, drawing=False), run.after(170)] == ["in_sight"] * 3
    assert (run.after(179, drawing=False), run.after(11)) == ("in_sight", "went_silent")
    assert run.after(3600, drawing=False) == "went_silent"
    run.hook(Event.OTHER)
    assert run.after(1) == "in_sight"


def test_an_open_tool_excuses_fifteen_minutes_and_a_proven_transcript_an_hour():
    run = Timeline()
    run.hook(Event.BEFORE_TOOL, "a")
    assert (run.after(15 * 60 + 170), run.after(15)) == ("in_sight", "went_silent")
    run.hook(Event.PROMPT, turn="turn")
    run.record(Prompted, "turn")
    assert (run.after(3600 + 170), run.after(15)) == ("in_sight", "went_silent")
    run.hook(Event.OTHER)
    assert run.after(600) == "in_sight"
    run.evidence.on_transcript(readable=False)
    assert run.after(181) == "went_silent"


def test_a_transcript_that_has_matched_nothing_excuses_nothing():
    run = Timeline()
    run.hook(Event.PROMPT, turn="one")
    run.record(Prompted, "another")
    assert run.after(181) == "went_silent"


def test_one_miss_raises_the_card_and_only_a_second_makes_it_certain():
    run = Timeline()
    run.hook(Event.START)
    run.record(Responded, "unseen")
    assert (run.after(2), run.after(2), run.certain) == ("in_sight", "went_silent", False)
    run.record(ToolRan, "a")
    assert (run.after(2), run.certain) == ("went_silent", False)
    assert (run.after(2), run.certain) == ("went_silent", True)


def test_a_hook_that_comes_just_after_its_record_is_no_miss():
    run = Timeline()
    run.hook(Event.START)
    run.record(Responded, "turn")
    run.after(2)
    run.hook(Event.TURN_END, turn="turn")
    assert run.after(10) == "in_sight"


def test_a_missed_tool_is_forgiven_once_by_another_hook_but_not_twice():
    run = Timeline()
    for expected in ("in_sight", "tools_unchecked"):
        run.hook(Event.PROMPT)
        run.record(ToolRan, expected)
        assert run.after(10) != "in_sight"
        run.hook(Event.TURN_END)
        assert run.after(1) == expected
    run.hook(Event.BEFORE_TOOL, "a")
    assert run.after(1) == "in_sight"


def test_a_healthy_turn_proves_every_kind_of_record():
    run = Timeline()
    run.turn("one")
    assert (run.evidence.trust.proven, run.evidence.trust.lost) == ({"prompt", "response", "tool", "usage"}, set())


@pytest.mark.parametrize(
    ("record", "kind"), [(Prompted, "prompt"), (Responded, "response"), (ToolRan, "tool"), (Spent, "usage")]
)
def test_a_kind_is_lost_when_its_records_stop_and_regained_when_they_return(record, kind):
    run = Timeline()
    run.turn("one")
    run.turn("two", without=[record])
    assert run.evidence.trust.lost == {kind}
    run.turn("three")
    assert not run.evidence.trust.lost


def test_a_turn_that_is_cut_short_owes_no_record():
    run = Timeline()
    run.hook(Event.PROMPT, turn="one")
    run.hook(Event.INTERRUPTED)
    run.hook(Event.TURN_END)
    run.after(60, drawing=False)
    assert not run.evidence.trust.lost


def test_records_whose_ids_match_no_hook_neither_accuse_nor_excuse():
    run = Timeline()
    run.turn("one", ids="x")
    assert run.evidence.trust.lost == {"prompt", "response", "tool"}
    run.turn("two", ids="x")
    run.hook(Event.PROMPT, turn="three")
    run.record(Prompted, "three")
    assert (run.after(170), run.after(15)) == ("in_sight", "went_silent")


def test_a_long_turn_loses_a_kind_before_it_ends():
    run = Timeline()
    run.hook(Event.PROMPT, turn="one")
    for number in range(25):
        run.hook(Event.BEFORE_TOOL, str(number))
        run.hook(Event.AFTER_TOOL, str(number))
        run.record(ToolFailed, str(number))
        run.record(Responded, "one")
    run.after(61)
    assert run.evidence.trust.lost == {"usage"}


def test_an_open_turn_stops_excusing_when_the_transcript_grows_with_what_inview_cannot_read():
    run = Timeline()
    run.hook(Event.PROMPT, turn="one")
    run.record(Prompted, "one")
    for _ in range(190):
        run.evidence.on_unread_line(run.now)
        assert run.after(1) == "in_sight"
    assert run.after(5) == "went_silent"


def test_an_open_turn_stops_excusing_when_responses_follow_each_other_with_no_tool_between():
    run = Timeline()
    run.hook(Event.PROMPT, turn="one")
    run.record(Prompted, "one")
    for number in range(4):
        assert run.after(300) == "in_sight"
        run.record(Responded, "one")
        run.record(Spent, str(number))
    assert run.after(181) == "went_silent"


@pytest.mark.parametrize(("ending", "verdict"), [(Event.TURN_END, "in_sight"), (None, "went_silent")])
def test_a_turn_that_the_engine_starts_itself_needs_a_hook_at_its_end(ending, verdict):
    run = Timeline()
    run.turn("one")
    run.record(Responded, None)
    assert run.after(30) == "in_sight"
    run.record(TurnEnded, "done")
    if ending:
        run.hook(ending)
    run.screen = ScreenState("idle")
    assert run.after(4) == verdict


def test_records_that_come_while_its_terminal_is_idle_and_still_are_another_processes():
    run = Timeline()
    run.turn("one")
    run.screen = ScreenState("idle")
    run.after(5, drawing=False)
    run.record(Responded, "the owner's")
    run.record(ToolRan, "the owner's")
    assert run.after(600, drawing=False) == "in_sight"


@pytest.mark.parametrize(("working_for", "flagged_after"), [(1, 5), (60, 14)])
def test_a_wake_line_that_sets_it_working_with_no_hook_is_a_missed_hook(working_for, flagged_after):
    run = Timeline()
    run.turn("one", without=[Prompted, Responded, Spent, ToolRan])
    run.evidence.on_wake_line(run.now, reads_screen=True)
    verdicts = []
    for second in range(flagged_after):
        run.screen = ScreenState("working" if second < working_for else "idle")
        verdicts.append(run.after(1))
    assert verdicts[-2:] == ["in_sight", "went_silent"]


def test_output_before_any_prompt_is_excused_for_an_hour_when_the_screen_tells_nothing():
    run = Timeline(checks_in="first_prompt")
    assert (run.after(3600), run.after(200)) == ("starting", "never_checked_in")


def test_a_request_that_stays_open_in_the_proxy_is_excused_for_an_hour():
    run = Timeline()
    run.hook(Event.PROMPT)
    run.evidence.on_proxy_requests(any_open=True)
    assert (run.after(3600), run.after(200)) == ("in_sight", "went_silent")


def test_a_wake_line_that_is_forced_into_a_turn_or_that_starts_a_conversation_may_wait_for_its_hook():
    run = Timeline()
    run.turn("one")
    run.screen = ScreenState("working")
    run.after(1)
    run.evidence.on_wake_line(run.now, reads_screen=True)
    assert run.after(100) == "in_sight"
    run.screen = ScreenState("idle")
    run.evidence.on_owner_keys()
    run.after(1)
    run.evidence.on_wake_line(run.now, reads_screen=True)
    run.screen = ScreenState("working")
    assert (run.after(50), run.after(15)) == ("in_sight", "went_silent")


def test_turns_that_a_fork_copies_owe_no_usage_and_a_blocked_prompt_owes_no_record():
    run = Timeline()
    run.turn("one")
    run.record(Responded, "one")
    run.evidence.on_repeated_usage()
    run.record(TurnEnded, "done")
    run.evidence.on_enter(run.now)
    run.hook(Event.PROMPT, turn="blocked")
    run.after(10)
    run.hook(Event.PROMPT, turn="two", prompt="/review")
    run.record(Responded, "two")
    run.record(Spent, "two")
    run.hook(Event.TURN_END)
    run.after(10)
    assert not run.evidence.trust.lost


@pytest.mark.parametrize(("recorded", "lost"), [(True, set()), (False, {"subagent"})])
def test_a_subagent_that_leaves_no_record_is_noticed(recorded, lost):
    run = Timeline()
    run.hook(Event.PROMPT)
    for key in map(str, range(30)):
        run.hook(Event.BEFORE_TOOL, key, subagent=True)
        run.hook(Event.AFTER_TOOL, key, subagent=True)
        if recorded:
            run.record(ToolRan, key)
    run.after(61)
    assert run.evidence.trust.lost == lost


def test_hooks_that_are_heard_after_their_whole_turn_has_been_read_are_owed_nothing():
    run = Timeline()
    for kind in (Prompted, Responded, Spent):
        run.record(kind, "one")
    run.hook(Event.PROMPT, turn="one")
    run.hook(Event.TURN_END, turn="one")
    assert (run.after(10), run.evidence.trust.lost) == ("in_sight", set())


def test_a_tool_whose_record_is_read_before_its_hooks_is_owed_no_other():
    run = Timeline()
    run.turn("one")
    run.record(ToolRan, "late")
    for event in (Event.BEFORE_TOOL, Event.AFTER_TOOL):
        run.hook(event, "late")
    run.hook(Event.TURN_END)
    assert (run.after(10), run.evidence.trust.lost) == ("in_sight", set())
