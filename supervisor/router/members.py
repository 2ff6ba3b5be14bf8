"""Who is in the team, kept on disk so that a removal is noticed whenever it happened.

A name that is added again is a new agent. So each name has the last mail and task from before it was last removed.
"""

import sqlite3

from ...config.team import Team
from .mail_store import MailStore


class Members:
    def __init__(self, connection: sqlite3.Connection, mail: MailStore) -> None:
        self._execute, self._mail = connection.execute, mail

    def follow(self, team: Team) -> list[str]:
        """Returns the agents that have left since the last call, even if their names are back."""
        known = {row["name"]: row["joined"] for row in self._execute("SELECT * FROM members WHERE joined NOT NULL")}
        left = [
            name for name, joined in known.items() if name not in team.agents or team.joined.get(name, joined) != joined
        ]
        for name in left:
            self._execute("UPDATE members SET joined = NULL WHERE name = ?", (name,))
            self.draw_line(name)
        for name in team.agents:
            if name in left or name not in known:
                query = "INSERT INTO members (name, joined) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET joined = ?"
                self._execute(query, (name, *[team.joined.get(name, "")] * 2))
        return left

    def draw_line(self, name: str) -> None:
        """In all mail and tasks so far, this name stands for an agent that has left."""
        query = "UPDATE members SET last_mail = ?, last_task = (SELECT coalesce(max(id), 0) FROM tasks) WHERE name = ?"
        self._execute(query, (self._mail.last_id(), name))

    def last_mail(self, name: str) -> int:
        """In mail up to this id, the name stands for an agent that has left."""
        row = self._execute("SELECT last_mail FROM members WHERE name = ?", (name,)).fetchone()
        return row[0] if row else 0

    def sender(self, team: Team, mail: sqlite3.Row) -> str | None:
        """The agent that sent this mail, if it is still in the team and can be told of it."""
        agent = team.agents.get(mail["sender"])
        return agent.name if agent and agent.can_receive_inbox and mail["id"] > self.last_mail(agent.name) else None

    def creator(self, team: Team, task: sqlite3.Row) -> str | None:
        """The agent that added this task, if it is still in the team."""
        query = "SELECT 1 FROM members WHERE name = ? AND last_task >= ?"
        has_left = self._execute(query, (task["creator"], task["id"])).fetchone()
        return task["creator"] if task["creator"] in team.agents and not has_left else None
