"""Tasks: pieces of work with one assignee, who is told by mail."""

import sqlite3
import time
from collections.abc import Callable

from ...config.errors import UserError
from ...config.names import INVIEW, OWNER, find, title
from ...config.team import Team
from ...config.text import one_line
from ..bus.messages import TakenBack, TaskOrder
from ..storage import database
from . import inbox
from .mail_store import MailStore, is_open
from .members import Members

_YOURS = "Task {} is yours. Report with the task_done tool when it is finished."

Refusal = Callable[[str], str | None]  # It says why an agent may not be given a task now.


class TaskStore:
    def __init__(self, connection: sqlite3.Connection, mail: MailStore, members: Members) -> None:
        self._connection, self._execute = connection, connection.execute
        self._mail, self._members = mail, members

    def open_for(self, name: str) -> list[sqlite3.Row]:
        return self._execute("SELECT * FROM tasks WHERE state = 'open' AND assignee = ?", (name,)).fetchall()

    def any_open(self) -> bool:
        return bool(self._execute("SELECT 1 FROM tasks WHERE state = 'open' LIMIT 1").fetchone())

    def carry_out(self, order: TaskOrder, sender: str, team: Team, refusal_for: Refusal) -> str:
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
        return self._assign(task, find(order.to, team.agents), sender, team, refusal_for)

    def remove(self, number: int, team: Team) -> TakenBack:
        """Its row stays, so that its id is never used again."""
        task = self._find(number)
        self._execute("UPDATE tasks SET state = 'removed' WHERE id = ?", (number,))
        text = f"Task {number} was removed: {one_line(task['text'], 80)}"
        database.record_event(self._connection, task["assignee"], "task_removed", text)
        if task["state"] == "done":
            return TakenBack(False, f"Task {number} is removed from the list. It had been done already.")
        had_it = self._recall(task, f"task {number} was removed")
        told = [name for name in had_it if name in team.agents and team.agents[name].can_receive_inbox]
        news = f"The owner has removed task {number}: {one_line(task['text'], 80)}"
        for name in told:
            self._mail.notify(name, f"{news}\nStop work on it.")
        answer = f"Task {number} is removed." + ("" if had_it else " Nobody had been handed it.")
        for name in had_it:
            answer += f" {title(name)} had been handed it, and "
            answer += "is told to stop at the next safe moment." if name in told else "cannot be told."
        creator = self._members.creator(team, task)
        if creator and creator not in told and team.agents[creator].can_receive_inbox:
            self._mail.notify(creator, f"{news}\nNo report will come.")
            told.append(creator)
        return TakenBack(not had_it, answer, tuple(told))

    def follow_mail(self, number: int, holder: str | None) -> None:
        """A task belongs to whoever gets the mail that hands it over, and to nobody once that is cancelled."""
        query = "UPDATE tasks SET assignee = ? WHERE id = ? AND state = 'open' RETURNING text"
        for task in self._execute(query, (holder, number)).fetchall():
            if holder:
                text = f"Task {number}: {one_line(task['text'], 80)}"
                database.record_event(self._connection, holder, "task_assigned", text)

    def hand_back(self, name: str) -> list[int]:
        """Put each open task of a removed agent in the mail that it leaves behind, which goes to the lead."""
        for letter in self._mail.undelivered(name, "mail"):
            if letter["task"] and self._find(letter["task"])["state"] == "done":
                self._mail.cancel(letter, f"task {letter['task']} is done")
        numbers = []
        for task in self.open_for(name):
            number = task["id"]
            had_it = self._recall(task, f"{title(name)} has left the team, so task {number} goes to the lead")
            begun = " Work on it may have begun." if had_it else ""
            text = f"{_YOURS.format(number)}{begun} You may assign it to someone else.\n\n{task['text']}"
            self._mail.add(None, "mail", INVIEW, name, text, task=number)
            self.follow_mail(number, None)
            numbers.append(number)
        return numbers

    def _recall(self, task: sqlite3.Row, why: str) -> list[str]:
        """Cancel the mail that hands a task over, wherever it is. Returns who may have it already."""
        letters = self._mail.assignments(task["id"])
        for letter in filter(is_open, letters):
            self._mail.cancel(letter, why)
        self._mail.forget_assignments(task["id"])
        if not letters:  # It took the task itself, or so long ago that the mail is gone.
            return [task["assignee"]] if task["assignee"] else []
        return sorted({letter["holder"] for letter in letters if letter["claimed"]})

    def _find(self, number: int | None) -> sqlite3.Row:
        if not (task := self._execute("SELECT * FROM tasks WHERE id = ?", (number,)).fetchone()):
            raise UserError(f"There is no task {number}.")
        if task["state"] == "removed":
            raise UserError(f"The owner has removed task {number}.")
        return task

    def _add(self, order: TaskOrder, sender: str) -> sqlite3.Row:
        query = "INSERT OR IGNORE INTO tasks (key, text, creator, state, created_at) VALUES (?, ?, ?, 'open', ?)"
        self._execute(query, (order.key, order.text, sender, time.time()))
        return self._execute("SELECT * FROM tasks WHERE key = ?", (order.key,)).fetchone()

    def _assign(self, task: sqlite3.Row, to: str, sender: str, team: Team, refusal_for: Refusal) -> str:
        number, before = task["id"], task["assignee"]
        if task["state"] == "done":
            raise UserError(f"Task {number} is already done.")
        if team.lead and sender not in (OWNER, team.lead) and (sender != to or before not in (None, to)):
            raise UserError(f"Only the lead, {title(team.lead)}, assigns tasks. You may take an unassigned one.")
        if refusal := refusal_for(to):
            raise UserError(refusal)
        if before != to:
            had_it = self._recall(task, f"task {number} has passed to {title(to)}")
            self.follow_mail(number, to)
            if to != sender:
                self._mail.add(None, "mail", sender, to, f"{_YOURS.format(number)}\n\n{task['text']}", task=number)
            for name in had_it:
                if name in team.agents and name not in (sender, to):
                    self._mail.notify(name, f"Task {number} has passed to {title(to)}. Stop work on it.")
        return f"Task {number} is assigned to {title(to)}."

    def _finish(self, task: sqlite3.Row, result: str, sender: str, team: Team) -> str:
        number = task["id"]
        creator = self._members.creator(team, task)
        if sender not in (OWNER, team.lead, task["assignee"], creator):
            raise UserError(f"Task {number} is not yours.")
        if task["state"] != "done":
            query = "UPDATE tasks SET state = 'done', result = ?, done_at = ? WHERE id = ?"
            self._execute(query, (result, time.time(), number))
            database.record_event(
                self._connection, task["assignee"], "task_done", f"Task {number}: {one_line(result, 80)}"
            )
            for letter in filter(is_open, self._mail.assignments(number)):
                if not (letter["claimed"] and letter["holder"] == sender):  # That is about to count as delivered.
                    self._mail.cancel(letter, f"task {number} is done")
            report = f"Task {number} is done: {one_line(task['text'], 80)}\n\n{result}".rstrip()
            if creator and creator != sender:
                self._mail.add(None, "mail", sender, creator, report)
            elif task["creator"] == OWNER and sender != OWNER:
                inbox.add_report(self._mail, number, sender, report)
        return f"Task {number} is done."
