"""Tasks: pieces of work with one assignee, who is told by mail."""

import sqlite3
import time

from ...config.errors import UserError
from ...config.names import OWNER, find, title
from ...config.team import Team
from ...config.text import one_line
from ..bus.messages import Row, TaskOrder
from ..storage import database
from . import hold_rules
from .mail_store import MailStore


class TaskStore:
    def __init__(self, connection: sqlite3.Connection, mail: MailStore) -> None:
        self._connection, self._execute, self._mail = connection, connection.execute, mail

    def open_for(self, name: str) -> list[sqlite3.Row]:
        return self._execute("SELECT * FROM tasks WHERE state = 'open' AND assignee = ?", (name,)).fetchall()

    def any_open(self) -> bool:
        return bool(self._execute("SELECT 1 FROM tasks WHERE state = 'open' LIMIT 1").fetchone())

    def carry_out(self, order: TaskOrder, sender: str, team: Team, rows: dict[str, Row]) -> str:
        if order.action == "list":
            tasks = self._execute("SELECT * FROM tasks WHERE state = 'open' ORDER BY id LIMIT 500").fetchall()
            lines = [
                f"task {task['id']} ({task['assignee'] or 'unassigned'}): {one_line(task['text'])}" for task in tasks
            ]
            return "\n".join(lines) or "There are no open tasks."
        task = self._add(order, sender) if order.action == "add" else self._find(order.id)
        if order.action == "done":
            return self._finish(task, order.text, sender, team)
        if order.to is None:
            return f"Task {task['id']} is added."
        return self._assign(task, find(order.to, team.agents), sender, team, rows)

    def _find(self, number: int | None) -> sqlite3.Row:
        if not (task := self._execute("SELECT * FROM tasks WHERE id = ?", (number,)).fetchone()):
            raise UserError(f"There is no task {number}.")
        return task

    def _add(self, order: TaskOrder, sender: str) -> sqlite3.Row:
        query = "INSERT OR IGNORE INTO tasks (key, text, creator, state, created_at) VALUES (?, ?, ?, 'open', ?)"
        self._execute(query, (order.key, order.text, sender, time.time()))
        return self._execute("SELECT * FROM tasks WHERE key = ?", (order.key,)).fetchone()

    def _assign(self, task: sqlite3.Row, to: str, sender: str, team: Team, rows: dict[str, Row]) -> str:
        number, before = task["id"], task["assignee"]
        if task["state"] == "done":
            raise UserError(f"Task {number} is already done.")
        if team.lead and sender not in (OWNER, team.lead) and (sender != to or before not in (None, to)):
            raise UserError(f"Only the lead, {title(team.lead)}, assigns tasks. You may take an unassigned one.")
        if refusal := hold_rules.task_refusal(team, to, rows.get(to)):
            raise UserError(refusal)
        if before != to:
            self._execute("UPDATE tasks SET assignee = ? WHERE id = ?", (to, number))
            database.record_event(self._connection, to, "task_assigned", f"Task {number}: {one_line(task['text'], 80)}")
            if to != sender:
                text = f"Task {number} is yours. Report with the task_done tool when it is finished.\n\n{task['text']}"
                self._mail.add(None, "mail", sender, to, text)
            if before in team.agents and before != sender:
                self._mail.notify(before, f"Task {number} has passed to {title(to)}. Stop work on it.")
        return f"Task {number} is assigned to {title(to)}."

    def _finish(self, task: sqlite3.Row, result: str, sender: str, team: Team) -> str:
        number = task["id"]
        if sender not in (OWNER, team.lead, task["assignee"], task["creator"]):
            raise UserError(f"Task {number} is not yours.")
        if task["state"] != "done":
            query = "UPDATE tasks SET state = 'done', result = ?, done_at = ? WHERE id = ?"
            self._execute(query, (result, time.time(), number))
            database.record_event(
                self._connection, task["assignee"], "task_done", f"Task {number}: {one_line(result, 80)}"
            )
            if task["creator"] in team.agents and task["creator"] != sender:
                text = f"Task {number} is done: {one_line(task['text'], 80)}\n\n{result}"
                self._mail.add(None, "mail", sender, task["creator"], text.rstrip())
        return f"Task {number} is done."
