"""Each kind of dialog in Qwen Code, Copilot CLI and OpenCode, and the requests that they settle without one."""

import json
import sys

import pytest

from inview.supervisor.client import answers
from inview.workers.mock.script import Answer, use
from support import owners_server
from support.asker import DIALOG, Asker
from support.crew import throughout, until
from support.drivers import copilot, opencode, qwen
from support.drivers.claude import edit_json

pytestmark = pytest.mark.thorough
LONG_TEXT = "".join(f"Line {number} of the text.\n" for number in range(1, 81))


def on(*engines):
    return pytest.mark.parametrize("driver", [engine.DRIVER for engine in engines], ids=lambda driver: driver.preset)


class Walker(Asker):
    def __init__(self, stage):
        super().__init__(stage)
        self.seen = []

    def next_is(self, action, *quoted):
        """Waits for the next card, whose whole request must hold all of `quoted`."""
        self.seen.append(card := self.next_card(*self.seen))
        whole = answers.whole_request(self.crew.client, "kelly", card["reason"])
        assert action in card["text"] and all(text in whole for text in quoted), f"{card['text']}\n{whole}"
        return card

    def allow(self, card):
        if self.driver.answerable:
            self.answer(card)
        else:
            self.at_terminal(self.driver.approve, lambda: self.is_closed(card))

    def add_server(self):
        """Returns the file in which its tool leaves a mark."""
        marks = self.actor.place.home / "marks"
        self.driver.live_in(self.actor.place, [sys.executable, owners_server.__file__, str(marks)], "made-up")
        return marks


@pytest.fixture
def kelly(stage):
    return Walker(stage)


@on(qwen)
def test_qwen_quotes_each_kind_of_request(kelly, driver):
    driver.ask_about_writes(kelly.actor.place)
    actor, marks = kelly.actor, kelly.add_server()
    (outside := actor.place.home / "outside.txt").write_text("Far away.")
    file = actor.folder / "notes.txt"
    kelly.start().give(
        actor.write(file, LONG_TEXT),
        use("edit", {"file_path": str(file), "old_string": "Line 7 of", "new_string": "Row seven of"}),
        use(*driver.read(outside)),
        *driver.team_tool("knock", {"times": "thrice"}, server="owners"),
        use("web_fetch", {"url": f"{actor.model.url}/page", "prompt": "Sum it up."}),
    )
    kelly.allow(kelly.next_is("write a file", str(file), "Line 80 of"))
    kelly.allow(kelly.next_is("change a file", "Line 7 of", "Row seven of"))
    kelly.allow(kelly.next_is("read a file", str(outside)))
    kelly.allow(kelly.next_is("use a tool", "knock", "thrice"))
    kelly.answer(kelly.next_is("fetch a URL", "/page", "Sum it up."), allow=False)
    kelly.finish(cards=5)
    assert "Row seven" in file.read_text() and marks.exists() and actor.model.saw("Far away.")


@on(opencode)
def test_opencode_quotes_each_kind_of_request(kelly, driver):
    actor = kelly.actor
    driver.ask_about_writes(actor.place)
    marks, file, outside = kelly.add_server(), actor.folder / "notes.txt", actor.place.home / "outside.txt"
    kelly.start().give(
        actor.write(file, LONG_TEXT),
        use("edit", {"filePath": str(file), "oldString": "Line 7 of", "newString": "Row seven of"}),
        actor.write(outside, "Far away."),
        *driver.team_tool("knock", {"times": "thrice"}, server="owners"),
        use("webfetch", {"url": f"{actor.model.url}/page", "format": "text"}),
    )
    kelly.allow(kelly.next_is("change a file", str(file), "+Line 80 of"))
    kelly.allow(kelly.next_is("change a file", "-Line 7 of", "+Row seven of"))
    kelly.allow(kelly.next_is("folder outside", str(outside), "Far away."))
    kelly.allow(kelly.next_is("change a file", str(outside), "+Far away."))
    kelly.allow(kelly.next_is("use a tool", "knock", "thrice"))
    kelly.answer(kelly.next_is("fetch a URL", "/page"), allow=False)
    kelly.finish(cards=6)
    assert "Row seven" in file.read_text() and marks.exists() and outside.exists()


@on(copilot)
def test_copilot_quotes_each_kind_of_request(kelly, driver):
    actor, marks = kelly.actor, kelly.add_server()
    actor.config["args"].append("--disallow-temp-dir")  # which the test's folders are in
    (outside := actor.place.home / "outside.txt").write_text("Far away.")
    file = actor.folder / "notes.txt"
    kelly.start().give(
        actor.write(file, LONG_TEXT),
        use("edit", {"path": str(file), "old_str": "Line 7 of", "new_str": "Row seven of"}),
        use(*driver.read(outside)),
        *driver.team_tool("knock", {"times": "thrice"}, server="owners"),
        *driver.subagent(actor.model, kelly.command("errand")),
    )
    kelly.allow(kelly.next_is("write a file", str(file), "Line 80 of"))
    kelly.allow(kelly.next_is("change a file", "Line 7 of", "Row seven of"))
    kelly.allow(kelly.next_is("path outside", str(outside)))
    kelly.allow(kelly.next_is("use a tool", "knock", "thrice"))
    kelly.allow(kelly.next_is("run a command", "errand.made"))
    until(lambda: kelly.ran("errand"))
    kelly.actor.reaches(activity="idle")
    kelly.give(use("bash", {"command": f"curl {actor.model.url}/page", "description": "Fetch it"}))
    card = kelly.next_is("asks", "curl", "/page")
    kelly.at_terminal(driver.refuse, lambda: kelly.is_closed(card))
    kelly.finish(cards=6)
    assert "Row seven" in file.read_text() and marks.exists()


@on(qwen, copilot)
def test_a_plan_is_quoted_whole_and_left_to_the_terminal(kelly, driver):
    is_qwen = driver is qwen.DRIVER
    kelly.actor.config["args"].append("--approval-mode=plan" if is_qwen else "--plan")
    kelly.start().give(use("exit_plan_mode", {"plan" if is_qwen else "summary": LONG_TEXT}))
    kelly.refuses(kelly.next_is("plan", "Line 1 of", "Line 80 of"))


@on(qwen, copilot)
def test_a_trust_dialog_is_quoted(kelly, driver):
    driver.untrusted(kelly.actor.place)
    kelly.start(wait=False)
    kelly.refuses(kelly.next_is("trust", "Do you trust", "kelly"))


def assert_settled_unasked(kelly, *steps):
    kelly.give(*steps, Answer("That is all."))
    until(lambda: kelly.actor.shows("That is all."))
    kelly.finish(cards=0)


@on(qwen, copilot, opencode)
def test_an_approval_mode_settles_a_request_with_no_card(kelly, driver):
    driver.auto_approve(kelly.actor.place)
    assert_settled_unasked(kelly.start(), kelly.actor.shell(kelly.command("auto", "; sleep 2")))
    assert kelly.ran("auto")


@on(qwen, copilot, opencode)
def test_the_engines_rules_settle_requests_with_no_card(kelly, driver):
    home = kelly.actor.place.home
    if driver is qwen.DRIVER:
        qwen.change_settings(home, permissions={"allow": ["Bash(touch *)"], "deny": ["Bash(mkdir *)"]})
    elif driver is copilot.DRIVER:
        kelly.actor.config["args"] += ["--allow-tool=shell(touch)", "--deny-tool=shell(mkdir)"]
    else:
        rules = {"*": "ask", "touch *": "allow", "mkdir *": "deny"}
        edit_json(home / ".config/opencode/opencode.json", {"permission": {"bash": rules}})
    tool, fields = driver.shell("")
    assert_settled_unasked(
        kelly.start(), *(use(tool, fields | {"command": c}) for c in ("touch a.made", "mkdir b.made"))
    )
    assert (kelly.ran("a"), kelly.ran("b")) == (True, False)


@on(qwen)
def test_qwen_holds_nothing_that_a_background_subagent_or_the_owners_hook_settles(kelly, driver):
    actor = kelly.actor
    qwen.change_settings(actor.place.home, permissions={"allow": ["agent"]})
    (errand,) = driver.subagent(actor.model, kelly.command("errand"))
    name, fields = errand.calls[0]
    actor.model.on("The errand is done.", actor.shell(kelly.command("report")))
    kelly.start().give(use(name, fields | {"run_in_background": True}), Answer("Started."))
    kelly.answer(kelly.next_is("run a command", "report.made"))
    kelly.finish(cards=1)
    assert (kelly.ran("errand"), kelly.ran("report")) == (False, True)

    allow = json.dumps(
        {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
    )
    hook = {"type": "command", "command": f"grep -q hooked && echo '{allow}' || true"}
    qwen.change_settings(actor.place.home, hooks={"PermissionRequest": [{"hooks": [hook]}]})
    run = actor.row["run"]
    kelly.crew.cli("restart", "kelly")
    until(lambda: actor.row["run"] != run)
    kelly.give(actor.shell(kelly.command("hooked")), actor.shell(kelly.command("asked")))
    card = kelly.next_is("run a command", "asked.made")
    assert kelly.ran("hooked")
    kelly.refuses(card)


@on(opencode)
def test_opencode_denies_a_conversations_other_requests_with_the_first(kelly, crew, driver):
    kelly.start().give(Answer(calls=tuple(driver.shell(kelly.command(word)) for word in ("one", "two"))))
    card = crew.card(DIALOG, saying="1 more request")
    kelly.answer(card, allow=False)
    kelly.finish(cards=1)
    throughout(1, lambda: not (kelly.ran("one") or kelly.ran("two")))


@on(qwen, opencode)
def test_an_earlier_always_settles_a_request_with_no_card(kelly, driver):
    tool, fields = driver.shell("")
    step = use(tool, fields | {"command": "touch always.made"})
    kelly.start().give(step)
    card = kelly.card("always")
    if driver is qwen.DRIVER:
        kelly.actor.press_until(b"2", lambda: kelly.ran("always"))
    else:
        until(lambda: kelly.actor.shows("Allow always"))
        kelly.actor.press_until(b"\x1b[C\r", lambda: kelly.actor.shows("Confirm"))
        kelly.actor.press_until(b"\r", lambda: kelly.ran("always"))
    until(lambda: kelly.is_closed(card))
    (kelly.actor.folder / "always.made").unlink()
    kelly.give(step, Answer("That is all."))
    until(lambda: kelly.actor.shows("That is all."))
    kelly.finish(cards=1)
    assert kelly.ran("always")
