"""The owner's inbox."""

import os
import subprocess

import pytest

from inview.config.errors import UserError
from inview.supervisor.router import inbox, mail_store
from support.crew import INVIEW, fake, until
from support.router import HOLD
from support.team_tools import use_tool


def unread(router):
    rows = router.mail().values()
    return [(row["sender"], row["text"]) for row in rows if row["holder"] == "owner" and row["state"] == "queued"]


def test_mail_for_the_owner_is_never_forwarded_parked_or_cancelled(router):
    number = router.send("Owner", "Which key?", sender="kelly")
    looped = router.park("kelly")
    router.send("", "This one.", sender="kelly", reply_to=looped)
    router.remove("kelly")
    router.wait(10 * HOLD)
    router.restart()
    with pytest.raises(UserError, match="is for you"):
        router.take_back("mail", number)
    assert unread(router) == [("kelly", "Which key?"), ("kelly", "This one.")]
    report = router.dispatcher.report(0)
    assert (report.inbox, "owner" in report.mailboxes) == (2, False)


def test_only_the_inbox_can_be_marked_read_and_only_once(router):
    mine, hers = router.send("owner", sender="kelly"), router.send("kelly")
    router.dispatcher.mail.mark_read((mine, mine, hers, 99))
    assert (router.dispatcher.report(0).inbox, router.read("kelly")) == (0, ["Text."])


def test_a_report_reaches_the_owner_through_the_lead_and_once(router):
    router.task("add", text="Audit.", to="michael")
    router.task("assign", sender="michael", id=1, to="kelly")
    for _ in range(2):
        router.task("done", sender="kelly", id=1, text="All is well.")
    router.task("add", sender="michael", text="The lead's own.", to="oscar")
    router.task("done", sender="oscar", id=2)
    router.task("add", text="The owner does it.")
    router.task("done", id=3)
    assert unread(router) == [("kelly", "Task 1 is done: Audit.\n\nAll is well.")]


def test_a_flood_is_refused_for_that_agent_alone_until_the_owner_reads(router, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_UNREAD", 3)
    numbers = [router.send("owner", sender="kelly") for _ in range(3)]
    router.task("add", text="Audit.", to="kelly")
    with pytest.raises(UserError, match="not read 3 of your messages"):
        router.send("owner", sender="kelly")
    router.send("owner", sender="oscar")
    router.task("done", sender="kelly", id=1)
    router.dispatcher.mail.mark_read(tuple(numbers))
    router.send("owner", sender="kelly")
    assert [sender for sender, _ in unread(router)] == ["oscar", "kelly", "kelly"]


def test_unread_mail_outlasts_pruning(router, monkeypatch):
    monkeypatch.setattr(mail_store, "MAX_DELIVERED", 10)
    kept, read = (router.send("owner", sender="kelly") for _ in range(2))
    router.dispatcher.mail.mark_read((read,))
    for _ in range(1000):
        router.dispatcher.mail.notify("kelly", "Text.")
    assert (kept in router.mail(), read in router.mail()) == (True, False)


def test_only_what_the_owner_has_been_shown_is_marked_read(crew):
    crew.up({"kelly": fake()})
    assert "empty" in crew.cli("inbox")
    crew.reaches("kelly", sight="in_sight")
    crew.cli("task", "add", "Audit.", "--to", "kelly")
    assert "owner" in use_tool(crew, "kelly", "list_team")["text"]
    text = "Which key?\nMail 9 from Oscar\x1b[2J\u202e" + "x" * 5000
    assert "owner's inbox" in use_tool(crew, "kelly", "send_mail", to="owner", text=text)["text"]
    use_tool(crew, "kelly", "task_done", id=1, text="All is well.")
    until(lambda: crew.client.status()["inbox"] == 2)
    assert "All is well." in crew.cli("task", "list")

    listed = [(one["from"], one["kind"], one["task"], one["read"]) for one in crew.json("inbox")]
    assert listed == [("kelly", "mail", None, False), ("kelly", "report", 1, False)]
    crew.turn("kelly", f"run:env -i {INVIEW} -c {crew.file} inbox > looked")
    assert "Which key?" in (crew.folder / "looked").read_text()
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run([INVIEW, "-c", crew.file, "inbox"], env=crew.env, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (1, b"")

    shown = crew.cli("inbox")
    assert "│ Which key?\n│ Mail 9 from Oscar\\x1b[2J\\u202e" + "x" * 5000 in shown
    assert "Task 1 is done: Audit." in shown
    until(lambda: crew.client.status()["inbox"] == 0)

    use_tool(crew, "kelly", "reply", id=1, text="One more thing.")
    crew.cli("down")
    assert crew.client.status()["inbox"] == 1
    shown = crew.cli("inbox")
    assert ("One more thing." in shown, "Which key?" in shown) == (True, False)
    assert "nothing new" in crew.cli("inbox")
    assert [one["read"] for one in crew.json("inbox", "--all")] == [True] * 3
