"""Every real engine: healthy states in which no hook comes raise no silence card.

Each is held for longer than `silence`. With --full-length that is over 4 minutes, at the default timers.
"""

import itertools
import time

import pytest

from inview.workers.engines import all_engines
from inview.workers.engines.common.programs import is_older
from inview.workers.mail.delivery import WAKE_LINE
from inview.workers.mock.script import Answer
from support.crew import throughout, until


class Healthy:
    def __init__(self, stage, full_length):
        self.stage, self.crew, self.driver = stage, stage.crew, stage.driver
        self.seconds = 250 if full_length else 6
        self.timers = {} if full_length else {"silence": 4, "grace": 30}

    def start(self, prepare=None, wait=True, **options):
        self.kelly = self.stage.cast(**options)
        if prepare:
            prepare(self.kelly.place)
        self.stage.up(watchdog=self.timers, wait=wait)
        return self.kelly

    def hold(self, meanwhile=None):
        def unflagged():
            if meanwhile:
                meanwhile()
            time.sleep(0.2)
            return not self.crew.cards("out_of_sight")

        throughout(self.seconds, unflagged)

    def finish(self):
        """Hooks still work, nothing is left unmatched, and there has never been a card."""
        self.kelly.turn()
        self.kelly.reaches(sight="in_sight")
        assert self.crew.inspection("kelly").evidence.missed is None
        assert not self.crew.cards("out_of_sight")

    def slow_command(self):
        return f"until [ -e {self.kelly.folder}/go ]; do sleep 0.2; done; touch {self.kelly.folder}/went"

    def let_it_end(self):
        (self.kelly.folder / "go").touch()
        until((self.kelly.folder / "went").exists)


@pytest.fixture
def healthy(stage, request):
    return Healthy(stage, request.config.getoption("--full-length"))


def test_idle_before_the_first_prompt(healthy):
    kelly = healthy.start()
    healthy.hold()
    assert kelly.row["ready"] != (kelly.row["sight"] == "in_sight")  # None is left looking as if it hung.
    healthy.finish()


def test_the_owner_typing_and_resizing(healthy, crew):
    kelly = healthy.start()
    kelly.turn()
    keys, widths = itertools.cycle([b"a", b"b", b"\x7f", b"\x7f"]), itertools.cycle([100, 120])
    healthy.hold(lambda: kelly.press(next(keys)))
    kelly.press(healthy.driver.erase)
    healthy.hold(lambda: crew.keyboard("kelly").resize(next(widths), 40))
    healthy.finish()


def test_a_slow_model_and_then_esc(healthy):
    kelly = healthy.start()
    kelly.begin(*[Answer("Late.", after=kelly.gate())] * 20)  # An engine may give a slow request up, and ask again.
    healthy.hold()
    assert kelly.row["activity"] == "working"
    kelly.model.forget()
    kelly.press(healthy.driver.escape)
    kelly.reaches(activity="idle")
    healthy.hold()
    kelly.press(healthy.driver.erase)
    healthy.finish()


def test_thinking_and_text_and_much_later_a_tool_call_in_one_response(healthy, version):
    if version and is_older(version, all_engines()[healthy.driver.preset].oldest_version):
        healthy.timers = {}  # Its transcript may match no hook, and then cannot excuse more than `silence`.
    kelly = healthy.start()
    healthy.seconds = max(healthy.seconds, 8)
    late = kelly.folder / "late.txt"
    kelly.begin(
        Answer("First the plan.\n\nThen the file.", kelly.write(late).calls, calls_after=(gate := kelly.gate()))
    )
    healthy.hold()
    assert kelly.row["activity"] == "working"
    assert not late.exists()
    gate.set()
    until(late.exists)
    healthy.finish()


def test_a_permission_prompt_and_then_a_long_tool(healthy):
    kelly = healthy.start(auto_approve=False)
    kelly.begin(kelly.shell(healthy.slow_command()))
    kelly.reaches(activity="blocked")
    healthy.hold()
    kelly.press_until(healthy.driver.approve, lambda: kelly.row["activity"] != "blocked")
    healthy.hold()
    assert kelly.row["activity"] == "working"
    healthy.let_it_end()
    healthy.finish()


def test_a_trust_dialog_gets_a_card_of_its_own(healthy, crew):
    if healthy.timers:
        healthy.timers |= {"grace": 12, "silence": 40}  # Some engines start again once they are trusted.
    kelly = healthy.start(healthy.driver.untrusted, wait=False, auto_approve=False)
    kelly.reaches(activity="blocked")
    number = crew.send("kelly", "Mail behind a dialog.")
    healthy.hold()
    crew.card("waiting_at_dialog", saying="trust")
    assert crew.state_of(number) == "held"
    kelly.press(healthy.driver.trust)
    crew.delivered(number)
    healthy.finish()
    assert not crew.client.cards()


def test_api_errors_and_retries(healthy):
    kelly = healthy.start()
    kelly.begin(*[Answer("Overloaded.", status=500)] * 1000)
    healthy.hold()
    kelly.model.forget()
    kelly.press(healthy.driver.escape)
    until(lambda: kelly.row["activity"] in ("idle", "limited"))
    kelly.press(healthy.driver.erase)
    kelly.type(cue := kelly.cue(Answer("Recovered.")))
    until(lambda: kelly.model.saw(cue))
    healthy.finish()


def test_a_subagent(healthy):
    kelly = healthy.start()
    kelly.begin(*healthy.driver.subagent(kelly.model, f"touch {kelly.folder}/began; {healthy.slow_command()}"))
    until((kelly.folder / "began").exists)
    healthy.hold()
    healthy.let_it_end()
    healthy.finish()


def test_the_owners_shell_and_slash_commands(healthy):
    kelly = healthy.start()
    kelly.type(healthy.driver.slash_command)
    kelly.reaches(activity="idle")
    healthy.driver.run_as_owner(kelly, f"touch {kelly.folder}/began; {healthy.slow_command()}")
    until((kelly.folder / "began").exists)
    healthy.hold()
    healthy.let_it_end()
    healthy.driver.after_owner_command(kelly)
    healthy.finish()


def test_slow_compaction(healthy):
    kelly = healthy.start()
    for _ in range(2):
        kelly.turn(kelly.shell("seq 500"))
    asked = len(kelly.model.requests)
    kelly.model.on("", Answer("<state_snapshot>So far, so good.</state_snapshot>", after=(gate := kelly.gate())))
    kelly.type(healthy.driver.compact)
    until(lambda: len(kelly.model.requests) > asked)
    healthy.hold()
    gate.set()
    healthy.finish()


def test_invalid_queued_and_wrapped_tool_calls(healthy):
    kelly = healthy.start()
    kelly.turn(*healthy.driver.oddities())
    healthy.hold()
    healthy.finish()


def test_a_turn_that_is_continued_at_its_end(healthy, crew):
    kelly = healthy.start()
    kelly.begin(Answer("First.", after=(first := kelly.gate())))
    number = crew.send("kelly", kelly.cue(Answer("Second.", after=(second := kelly.gate()))))
    until(lambda: kelly.row["mail_wait"])
    first.set()
    until(lambda: kelly.model.saw(f"mail {number}"))
    healthy.hold()
    second.set()
    crew.delivered(number)
    healthy.finish()
    assert not kelly.model.saw(WAKE_LINE)
