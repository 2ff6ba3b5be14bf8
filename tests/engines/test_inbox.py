"""Every real engine: writing to the owner."""

import pytest

from inview.supervisor.client import actions
from inview.supervisor.notify.work_notices import GATHER
from inview.workers.mock.script import Answer
from support.crew import throughout, until


@pytest.mark.thorough
def test_a_task_from_before_up_brings_a_reply_a_report_and_one_notification(stage, crew, webhook):
    kelly, hook, tool = stage.cast(), webhook(), stage.driver.team_tool
    job = kelly.cue(
        *tool("reply", {"id": 1, "text": "Two are late."}),
        *tool("task_done", {"id": 1, "text": "The invoices add up."}),
        Answer("That is all."),
    )
    crew.write({"kelly": kelly.config})
    actions.task(crew.client, "add", text=f"Check the invoices. {job}", to="kelly")
    stage.up(notify=[hook.url])
    kelly.reaches(done=True, last_message="That is all.")
    assert kelly.model.saw("Mail to `owner` notifies")
    inbox = [(one["kind"], one["text"].splitlines()[-1]) for one in crew.client.inbox()]
    assert inbox == [("mail", "Two are late."), ("report", "The invoices add up.")]
    until(lambda: hook.messages)
    throughout(GATHER + 2, lambda: hook.titles == ["Done in team: Kelly"])
    assert "The invoices add up." in hook.messages[0]["message"]
