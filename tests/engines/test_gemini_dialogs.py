"""Gemini CLI's kinds of dialog. It announces the requests of one response together, and shows them one by one."""

import re
import sys

import pytest

from inview.workers.mock.script import Answer, use
from support import owners_server
from support.asker import DIALOG
from support.drivers.gemini import DRIVER, change_settings

pytestmark = pytest.mark.thorough


@pytest.fixture
def driver():
    return DRIVER


def test_the_card_follows_a_queue_of_every_kind_of_request(kelly):
    actor = kelly.actor
    (actor.folder / "below").mkdir()
    (actor.folder / "words.txt").write_text("hello\n")
    server = {"command": sys.executable, "args": [owners_server.__file__, str(actor.folder / "knocks")]}
    change_settings(actor.place.home, mcpServers={"owners": server})
    long = "".join(f"echo line{number}\n" for number in range(60)) + "touch long.made"
    edit = {"file_path": "words.txt", "old_string": "hello", "new_string": "goodbye", "instruction": "Take leave."}
    requests = {
        f"touch deep.made\nfolder: {actor.folder}/below": (
            "run_shell_command",
            {"command": "touch deep.made", "dir_path": "below"},
        ),
        long: DRIVER.shell(long),
        "knock, of the MCP server owners\ndoor: 7": ("mcp_owners_knock", {"door": 7}),
        "words.txt\n@@ -1,1 +1,1 @@\n-hello\n+goodbye": ("replace", edit),
        f"{actor.model.url}/page\nprompt: Read": ("web_fetch", {"prompt": f"Read {actor.model.url}/page"}),
    }
    kelly.start().give(Answer(calls=tuple(requests.values())))
    for quote, (tool, _) in requests.items():  # A later one may show at first, until the earlier ones are ready.
        card = kelly.crew.card(DIALOG, saying=quote.partition("\n")[0])
        assert quote in kelly.whole(card)
        kelly.refuses(card)
        keys = DRIVER.refuse if tool == "web_fetch" else DRIVER.approve
        kelly.at_terminal(keys, lambda card=card: kelly.is_closed(card))
    actor.reaches(activity="idle", sight="in_sight", dialog=None)
    assert kelly.ran("long")


def test_a_plan_is_quoted_whole(kelly, crew):
    steps = "".join(f"{number}. Take step {number}.\n" for number in range(1, 61))

    def write_plan(request):
        return kelly.actor.write(re.findall(r"/[\w./-]+/plans", str(request.body))[-1] + "/plan.md", steps)

    kelly.start().give(use("enter_plan_mode", {}), write_plan, use("exit_plan_mode", {"plan_filename": "plan.md"}))
    card = crew.card(DIALOG, saying="Enter Plan Mode")
    kelly.at_terminal(DRIVER.approve, lambda: kelly.is_closed(card))
    card = crew.card(DIALOG, saying="asks you to approve a plan")
    assert kelly.whole(card) == steps.strip()
    kelly.at_terminal(DRIVER.approve, lambda: kelly.is_closed(card))
    kelly.finish(cards=2)


def test_a_subagents_request_is_quoted(kelly):
    kelly.start().give(*DRIVER.subagent(kelly.actor.model, kelly.command("errand")))
    card = kelly.card("errand")
    kelly.at_terminal(DRIVER.approve, lambda: kelly.is_closed(card))
    kelly.finish(cards=1)
    assert kelly.ran("errand")


def test_the_trust_and_sign_in_dialogs_are_quoted(stage, crew):
    kelly, oscar = stage.cast(auto_approve=False), stage.cast("oscar", auto_approve=False)
    DRIVER.untrusted(kelly.place)
    change_settings(oscar.place.home, security={})
    stage.up(wait=False)
    assert "Do you trust" in crew.card(DIALOG, saying="Kelly is waiting at a trust dialog")["text"]
    card = crew.card(DIALOG, saying="Oscar is waiting at a sign-in dialog")
    assert "How would you like to authenticate" in card["text"]
