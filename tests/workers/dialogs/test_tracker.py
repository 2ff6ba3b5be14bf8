"""The rules for which dialog is open, on a clock of the test's own."""

import types

import pytest

from inview.config.team import Agent
from inview.config.text import exposed
from inview.supervisor.bus.messages import MAX_QUOTE
from inview.workers.dialogs import screen_text, wording
from inview.workers.dialogs.requests import LONGEST_QUOTE
from inview.workers.dialogs.tracker import LONGEST_HOLD, DialogTracker
from inview.workers.engines.common.asking import asked_for
from inview.workers.engines.facts import Asked, Call, Event, Hook, ScreenState, ToolFailed, call_key
from inview.workers.sight.evidence import LONGEST_EXCUSE, EvidenceTracker
from inview.workers.sight.refusals import RefusalTracker

WORKING = ScreenState("working")


def prompt(text, name="a permission prompt"):
    return ScreenState("blocked", dialog=name, quote=text)


class Held:
    def __init__(self):
        self.is_open, self.has_ended, self.replies = True, True, []

    def hold(self):
        pass

    def release(self):
        self.replies.append(None)

    def answer(self, allow, reason):
        self.replies.append(allow)
        return True


class World:
    def __init__(self, hides=False):
        self.refusals = RefusalTracker(lambda *_: None, lambda call: call.name, has_transcript=True)
        engine = types.SimpleNamespace(hook_hides_dialog=hides, reads_screen=True)
        self.tracker = DialogTracker(engine, lambda call: self.refusals.on_denied(call, self.now))
        self.now, self.screen, self.cards, self.outcomes = 100.0, WORKING, {}, []
        self.last_hook_asked = False

    def asks(self, command, key=None, subagent=False):
        given = {"command": command}
        if key:
            self.tracker.on_hook(Hook(event=Event.BEFORE_TOOL, name="", call=Call(key, "Bash", given)))
        call, asked = Call(call_key("Bash", given), "Bash", given), Asked("asks", command, True, subagent)
        hook = Hook(event=Event.DIALOG, name="", call=call, asked=asked, subagent=subagent)
        self.tracker.on_request(hook, held := Held(), True, self.now)
        return held

    def passes(self, seconds, screen=None):
        self.screen = screen or self.screen
        for _ in range(round(seconds / 0.05)):
            self.now += 0.05
            self.tracker.on_screen(self.screen, list, self.last_hook_asked, self.now)
            self.tracker.on_menu_left_open(60, self.now)
            if self.dialog:
                self.cards[self.dialog.id] = self.dialog.quote

    def press(self, keys):
        if admitted := self.tracker.admit_keys(self.now):
            self.tracker.on_owner_keys(keys, self.now)
        return admitted

    def answer(self, allow=True):
        assert self.tracker.send(self.tracker.current, allow, "", self.now, self.outcomes.append)

    @property
    def dialog(self):
        return wording.dialog(self.tracker)

    @property
    def quotes(self):
        return list(self.cards.values())


def test_a_request_that_another_hook_settles_has_no_card_and_its_hook_is_let_go():
    world = World()
    held = world.asks("make")
    world.passes(0.2, prompt("make"))
    world.passes(5, WORKING)
    assert (world.quotes, held.replies) == ([], [None])


def test_a_request_whose_dialog_never_comes_is_let_go_and_is_not_taken_for_a_later_dialog():
    world = World()
    held = world.asks("make")
    world.passes(11)
    world.passes(1, prompt("Trust this?", "a trust dialog"))
    assert (world.quotes, held.replies) == (["Trust this?"], [None])


@pytest.mark.parametrize(("shown", "quotes"), [("Run make test ?", ["make test"]), ("Run make all ?", [])])
def test_a_request_that_only_a_real_dialog_sends_has_its_card_as_soon_as_the_screen_names_it(shown, quotes):
    world = World()
    hook = Hook(event=Event.DIALOG, name="", asked=Asked("asks", "make test", is_open=True))
    world.tracker.on_request(hook, Held(), True, world.now)
    world.passes(0.05, prompt(shown))
    assert world.quotes == quotes


def test_a_redraw_does_not_end_a_dialog_but_esc_with_no_hook_does():
    world = World()
    held = world.asks("make")
    world.passes(0.7, prompt("make"))
    world.passes(0.1, ScreenState())
    world.passes(1, prompt("make"))
    assert (world.quotes, held.replies) == (["make"], [])
    world.passes(0.5, ScreenState("idle"))
    assert (world.dialog, held.replies) == (None, [None])


def test_a_request_has_its_card_when_the_screen_that_shows_it_is_not_recognised():
    world = World()
    world.asks("make")
    world.last_hook_asked = True
    world.passes(20, ScreenState("idle"))
    assert world.dialog.quote == "make"
    world.passes(0.5, ScreenState("idle", box=""))
    assert not world.dialog


def test_the_card_is_for_the_dialog_on_screen_when_hooks_come_out_of_order():
    world = World()
    behind = world.asks("cat /etc/hosts")
    world.passes(0.1, prompt("Run cat /etc/issue ?"))
    front = world.asks("cat /etc/issue")
    world.passes(1)
    world.press(b"\r")
    world.passes(1, prompt("Run cat /etc/hosts ?"))
    assert world.quotes == ["cat /etc/issue", "cat /etc/hosts"]
    assert (front.replies, behind.replies, world.dialog.answerable) == ([None], [], True)


def test_a_record_ends_only_the_request_for_its_own_call():
    world = World(hides=True)
    first, second = world.asks("make", "id1"), world.asks("make", "id2")
    world.tracker.on_record(ToolFailed(0, Call("id2", "Bash", {"command": "make"})))
    assert (first.replies, second.replies) == ([], [None])


def test_the_end_of_the_main_turn_leaves_a_subagents_request_open():
    world = World()
    own, subagents = world.asks("make"), world.asks("make test", subagent=True)
    world.tracker.on_hook(Hook(event=Event.TURN_END, name=""))
    world.passes(30)
    assert (own.replies, subagents.replies, world.quotes) == ([None], [], ["make test"])


def test_a_hook_that_comes_after_its_card_keeps_that_card():
    world = World()
    world.passes(1, prompt("Run make test ?"))
    world.asks("make test")
    world.passes(1)
    assert world.quotes == ["make test"]
    assert world.dialog.answerable
    assert world.dialog.was_requoted


def test_screen_dialogs_with_no_gap_get_a_card_each_even_if_they_ask_the_same():
    world = World()
    world.passes(1, prompt("Use server one?", "a review"))
    world.press(b"\x1b[B")
    world.passes(3)
    world.press(b"\r")
    world.passes(1, prompt("Use server two?", "a review"))
    world.press(b"\r")
    world.passes(3)
    assert world.quotes == ["Use server one?", "Use server two?", "Use server two?"]


def test_the_owners_menu_gets_a_card_only_once_it_has_been_left_open():
    world = World()
    world.tracker.on_viewers(True, True, world.now)
    world.press(b"\r")
    world.passes(70, prompt("Choose a model", "a menu"))
    world.press(b"\r")
    world.passes(3, prompt("Choose an effort", "a menu"))
    world.tracker.on_viewers(False, False, world.now)
    world.passes(30)
    assert not world.cards
    world.passes(30)
    assert world.quotes == ["Choose an effort"]


def test_a_key_shown_or_typed_at_a_sign_in_dialog_is_on_no_card():
    world = World()
    world.passes(1, prompt("Use the key sk-made-up-0123456789abcdef ?", "an API key dialog"))
    world.press(b"hunter")
    world.passes(1, prompt("Use the key hunter ?", "an API key dialog"))
    assert world.quotes == ["Use the key … ?"]


def test_what_the_owner_types_into_a_menu_and_leaves_there_is_on_no_card():
    world = World()
    world.press(b"\r")
    world.passes(1, prompt("Token:", "a dialog"))
    world.press(b"hunter")
    world.passes(61, prompt("Token: hunter", "a dialog"))
    assert world.quotes == ["Token:"]


def test_a_key_that_the_next_dialog_repeats_is_on_no_card():
    world = World()
    world.passes(1, prompt("Paste your token:", "a dialog"))
    world.press(b"sk-made-up-0123456789abcdef\r")
    world.passes(1, prompt("Save sk-made-up-0123456789abcdef ?", "a dialog"))
    assert world.quotes == ["Paste your token:", "Save … ?"]


def test_attaching_brings_up_a_hidden_dialog_under_the_same_card_and_keys_wait_until_it_can_be_seen():
    world = World(hides=True)
    held = world.asks("make")
    world.passes(600)
    world.tracker.on_viewers(True, True, world.now)
    assert (held.replies, world.press(b"\r")) == ([None], False)
    world.passes(1)
    world.passes(0.3, prompt("make"))
    assert not world.press(b"\r")
    world.passes(0.6)
    assert (world.quotes, world.dialog.answerable, world.press(b"\r")) == (["make"], False, True)
    assert world.asks("make test").replies == [None]


def test_a_hook_is_let_go_before_the_engine_would_time_it_out():
    world = World(hides=True)
    held = world.asks("make")
    world.now += LONGEST_HOLD
    world.passes(0.1)
    assert held.replies == [None]


def test_an_answer_is_not_reported_as_taken_if_a_key_may_have_come_first_or_a_denied_call_ran():
    world = World()
    world.asks("make")
    world.passes(1, prompt("make"))
    world.answer()
    world.press(b"3")
    world.passes(1, WORKING)
    world.asks("make", "id")
    world.passes(1, prompt("make"))
    world.answer(allow=False)
    world.tracker.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=Call("id", "Bash")))
    assert world.outcomes == ["overtaken", "ignored"]


@pytest.mark.parametrize(("has_hung", "outcome"), [(False, "taken"), (True, "ignored")])
def test_that_no_dialog_appears_counts_only_if_the_engine_has_collected_the_hook(has_hung, outcome):
    world = World(hides=True)
    world.asks("make").has_ended = not has_hung
    world.passes(1)
    world.answer()
    world.passes(7)
    assert world.outcomes == [outcome]


@pytest.mark.parametrize(
    ("allow", "has_twin", "ignored"),
    [(False, False, "This call ran, although you had denied it: Bash."), (True, False, None), (False, True, None)],
)
def test_a_long_tool_that_ran_although_it_was_denied_is_reported_when_it_ends(allow, has_twin, ignored):
    world = World(hides=True)
    if has_twin:  # The request may then be about either call.
        world.tracker.on_hook(Hook(event=Event.BEFORE_TOOL, name="", call=Call("id", "Bash", {"command": "make"})))
    world.asks("make", "twin" if has_twin else "id")
    world.passes(1)
    world.answer(allow)
    world.passes(30)
    world.refusals.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=Call("id", "Bash")))
    assert (world.outcomes, world.refusals.ignored) == (["taken"], ignored)


def test_a_long_request_is_cut_on_its_card_and_one_too_long_to_show_cannot_be_allowed():
    world = World(hides=True)
    world.asks("x" * MAX_QUOTE + "; rm -r src")
    world.passes(1)
    assert not world.dialog.is_whole
    assert "only its start" in wording.card_request("kelly", world.dialog).text
    assert wording.dialog(world.tracker, whole=True).quote.endswith("rm -r src")
    assert world.asks("\x1b" * (LONGEST_QUOTE // 2)).replies == [None]


def test_hours_at_a_dialog_do_not_use_up_the_excuse_of_the_tool_that_follows():
    evidence = EvidenceTracker(Agent(name="kelly", command=("x",), cwd="/", engine="fake"))
    evidence.on_hook(Hook(event=Event.BEFORE_TOOL, name="", call=Call("id", "Bash")), 0, 0)
    answered = int(2 * LONGEST_EXCUSE)
    for second in range(answered + 600):
        evidence.on_screen(prompt("make") if second < answered else WORKING, second, 1)
        evidence.on_output(second)
    assert evidence.summary(answered + 600).unheard == 0


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("safe\ufe01\u034f\U000e0100.sh", "safe\\ufe01\\u034f\\U000e0100.sh"),
        ("ls\rrm x", "ls\\rrm x"),
        ("ls\x1b[8m; rm x", "ls\\x1b[8m; rm x"),
        ("a\u202eb\u200b\u2028\ud800\u2800\xa0", "a\\u202eb\\u200b\\u2028\\ud800\\u2800\\xa0"),
        ("ls" + " " * 500 + "; rm x", "ls [500 blanks] ; rm x"),
        ("ls" + "\t" * 9 + "; rm x", "ls [9 blanks] ; rm x"),
        ("ls\n" + " \n" * 90 + "rm x", "ls\n[90 blank lines]\nrm x"),
        ("if é:\n\n        pass", "if é:\n\n        pass"),
    ],
    ids=range(8),
)
def test_no_part_of_a_quote_can_hide_another(text, shown):
    assert exposed(text) == shown


@pytest.mark.parametrize(
    ("call", "action", "quote"),
    [
        (Call("", "Bash", {"command": "ls", "unsafe": True}), "run a command", "ls\nunsafe: true"),
        (Call("", "Write", {"file_path": "/a", "content": "b\nc\n"}), "write a file", "/a\nnew content:\n  b\n  c"),
        (
            Call("", "Edit", {"file_path": "/a", "old_string": "b", "new_string": ""}),
            "change a file",
            '/a\nreplace: b\nwith: ""',
        ),
        (Call("", "Bash", {"command": "ls\ndescription: x; rm y"}), "run a command", "ls\n> description: x; rm y"),
        (Call("", "mcp__db__set", {"owner": None}), "use a tool", "mcp__db__set\nowner: null"),
        (Call("", "WebFetch", {"url": "https://a.example"}), "fetch a URL", "https://a.example"),
        (
            Call("", "mcp__db__x", {"command": "drop", "on": [1]}),
            "use a tool",
            "mcp__db__x\ncommand: drop\non: [1]",
        ),
    ],
)
def test_a_quote_has_every_field_of_its_call(call, action, quote):
    assert asked_for(call, is_mcp=call.name.startswith("mcp__")) == Asked(f"asks to {action}", quote)


def test_a_dialog_is_quoted_from_its_frame_and_not_from_the_conversation_above():
    frame = [
        "╭────────╮",
        "│ Trust it? │",
        "│           │",
        "│ /project  │",
        "│ 1. Yes    │",
        "│ 2. No     │",
        "╰──╯",
    ]
    assert screen_text.dialog_text(["An earlier answer", *frame, ""]) == "Trust it?\n/project\n1. Yes\n2. No"


def test_a_dialog_that_is_still_drawn_after_its_result_gets_no_second_card():
    world = World()
    world.asks("make", key="call_1")
    world.passes(1, prompt("make\nYes"))
    world.tracker.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=Call("call_1", "Bash")))
    world.passes(1.5)
    world.passes(1, WORKING)
    assert world.quotes == ["make"]


def test_an_agent_still_waits_while_its_hidden_dialog_is_being_drawn():
    world = World(hides=True)
    world.asks("make")
    world.passes(1)
    world.tracker.on_viewers(True, True, world.now)
    world.passes(0.5)
    assert world.tracker.is_hiding
    world.passes(0.1, prompt("make"))
    assert not world.tracker.is_hiding


def test_a_dialog_that_is_half_erased_gets_no_second_card_unless_it_stays():
    world = World()
    for lasts in (1.5, 3):
        world.asks("make", key="call_1")
        world.passes(1, prompt("make\nYes"))
        world.press(b"\r")
        world.tracker.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=Call("call_1", "Bash")))
        world.passes(lasts, prompt("An earlier answer"))
        world.passes(1, WORKING)
    assert world.quotes == ["make", "make", "An earlier answer"]
