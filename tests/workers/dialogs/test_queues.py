"""Which of several requests a screen shows, and how long a model waits for one."""

import pytest

from inview.workers.dialogs.tracker import DialogTracker
from inview.workers.engines.codex import Codex
from inview.workers.engines.facts import Asked, Event, Hook, ScreenState
from inview.workers.engines.gemini import Gemini

CHOICES = "Allow execution?\n1. Allow once\n2. Allow for this session"
LONG = "".join(f"echo line{number}\n" for number in range(900)) + "touch long.made"
QUOTES = {
    "tool": "knock, of the MCP server owners\ndoor: 7",
    "long": f"{LONG}\nfolder: /home/owner/shop",
    "short": "touch deep.made\nfolder: /home/owner/shop/far/down/below\ndescription: Leave a mark",
}


class Held:
    is_open, state = True, "waiting"

    def hold(self):
        self.state = "held"

    def release(self):
        self.state = "released"

    def answer(self, allow, reason):
        self.state = "answered"
        return True


def ask(tracker, quote, answerable=False, thread=None):
    hook = Hook(event=Event.DIALOG, name="", asked=Asked("asks", quote, answerable), thread=thread)
    tracker.on_request(hook, Held(), True, 0)


def show(tracker, text, *times):
    for now in times:
        tracker.on_screen(ScreenState("blocked", quote=f"{text}\n{CHOICES}"), list, False, now)


def test_the_card_follows_the_screen_whatever_order_the_hooks_came_in():
    tracker = DialogTracker(Gemini)
    for quote in QUOTES.values():
        ask(tracker, quote)
    screens = {"short": "touch deep.made", "long": LONG[-150:], "tool": "MCP Server: owners\nTool: knock(door: 7)"}
    show(tracker, screens["tool"], 0.1, 1)  # It was ready first, and is then put back.
    for number, (name, text) in enumerate(screens.items(), 1):
        show(tracker, text, 2 * number, 2 * number + 1)
        assert (tracker.current.text, tracker.others) == (QUOTES[name], 3 - number)
        tracker.on_owner_keys(b"\r", 2 * number + 1)


def model_request(tracker, thread):
    tracker.on_model_request(Hook(event=Event.BEFORE_MODEL, name="", thread=thread), held := Held())
    return held


@pytest.mark.parametrize("ending", ["answer", "terminal", "pause"])
def test_a_model_waits_only_while_its_own_threads_request_does(ending):
    tracker, working = DialogTracker(Codex), ScreenState("working")
    ask(tracker, "make", answerable=True, thread="main")
    ask(tracker, "for the reviewer", thread="errand")
    own, other = model_request(tracker, "main"), model_request(tracker, "errand")
    tracker.on_screen(working, list, False, 600)
    assert (own.state, other.state) == ("held", "released")
    if ending == "answer":
        tracker.send(tracker.current, True, "", 601, lambda _: None)
    elif ending == "terminal":
        tracker.on_viewers(True, True, 601)
        show(tracker, "make", 601.5)
        assert own.state == "held"
        tracker.on_owner_keys(b"y", 602)
    else:
        tracker.release_all(601)
    tracker.on_screen(working, list, False, 602.1)
    assert own.state == model_request(tracker, "main").state == "released"
