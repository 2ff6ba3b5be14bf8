"""The sight rules, over spans of time that no test could wait for."""

from inview.config.team import Agent
from inview.supervisor.watchdog.verdicts import weigh
from inview.workers.engines.facts import Call, Event, Hook, Prompted, Responded, ScreenState, ToolRan
from inview.workers.sight.evidence import EvidenceTracker


class Timeline:
    """The evidence of one run, at the default timers."""

    def __init__(self, **agent):
        self.agent = Agent(name="kelly", command=("x",), cwd="/", bridge="hooks", **agent)
        self.evidence = EvidenceTracker(self.agent)
        self.now, self.screen = 1.0, ScreenState()

    def hook(self, event, call=None, **fields):
        self.now += 0.01
        call = call and Call(call, "Bash")
        self.evidence.on_hook(Hook(event=event, name="", call=call, **fields), self.now, self.now)

    def record(self, kind, value):
        self.now += 0.01
        self.evidence.on_transcript(readable=True)
        self.evidence.on_record(kind(self.now, Call(value, "Bash") if kind is ToolRan else value), self.now)

    def after(self, seconds, drawing=True):
        for _ in range(seconds):
            self.now += 1
            if drawing:
                self.evidence.on_output(self.now)
            self.evidence.on_screen(self.screen, self.now, 1)
        verdict = weigh(self.evidence.summary(self.now), self.agent.watch)
        self.certain = verdict.certain
        return verdict.reason or verdict.sight


def test_grace_counts_from_the_first_output_and_again_after_a_dialog():
    run = Timeline()
    assert run.after(3600, drawing=False) == "starting"
    assert run.after(59) == "starting"
    run.screen = ScreenState("blocked")
    assert run.after(3600) == "starting"
    run.screen = ScreenState("idle")
    assert (run.after(59), run.after(1)) == ("starting", "never_checked_in")


def test_a_first_prompt_engine_may_idle_for_hours_and_its_grace_counts_from_the_prompt():
    run = Timeline(checks_in="first_prompt")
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


def test_an_open_tool_excuses_fifteen_minutes_and_a_proven_transcript_any_time():
    run = Timeline()
    run.hook(Event.BEFORE_TOOL, "a")
    assert (run.after(15 * 60 + 170), run.after(15)) == ("in_sight", "went_silent")
    run.hook(Event.PROMPT, turn="turn")
    run.record(Prompted, "turn")
    assert run.after(5 * 3600) == "in_sight"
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
