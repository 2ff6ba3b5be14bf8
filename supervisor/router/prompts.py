"""Gives each conversation the `prompt:` that is in the config when it is handed over, and only one.

`openings` has a row for each agent's present conversation. Its `mail` is that conversation's prompt, or NULL while the
config has none. Once that mail has been delivered, or the owner has cancelled it, the conversation is owed nothing.
"""

import sqlite3

from ...config.names import OWNER
from ...config.team import Agent, Team
from .mail_store import MailStore, is_open


class Prompts:
    def __init__(self, connection: sqlite3.Connection, mail: MailStore) -> None:
        self._execute, self._mail = connection.execute, mail

    def open(self, agent: Agent, key: str) -> bool:
        """A conversation has begun. Returns False for a repeat, which has the same key."""
        if (opening := self._opening(agent.name)) and opening["key"] == key:
            return False
        waiting = self._waiting(agent.name)
        if waiting and waiting["claimed"]:
            self.withdraw(agent.name, "it was handed to an earlier conversation")
            waiting = None
        query = "INSERT OR REPLACE INTO openings (agent, key, mail) VALUES (?, ?, ?)"
        self._execute(query, (agent.name, key, waiting and waiting["id"]))
        self._renew(agent)
        return True

    def follow(self, team: Team) -> None:
        """A prompt that has been handed over may be with the model now, so it is left until it is claimed again."""
        for agent in team.agents.values():
            waiting = self._waiting(agent.name)
            if not (waiting and waiting["claimed"] and agent.can_receive_inbox):
                self._renew(agent)

    def before_claim(self, agent: Agent, carried: tuple[int, ...]) -> None:
        if (waiting := self._waiting(agent.name)) and waiting["id"] not in carried:
            self._renew(agent)

    def on_delivered_after_leaving(self, name: str, numbers: tuple[int, ...]) -> None:
        """Its conversation has had the prompt after all, so it is owed none if the agent is put back."""
        for number in numbers:
            row = self._mail.by_id(number)
            if row and (row["kind"], row["holder"], row["state"]) == ("prompt", name, "delivered"):
                self._execute("UPDATE openings SET mail = ? WHERE agent = ?", (number, name))

    def withdraw(self, name: str, why: str) -> None:
        """Cancel a prompt that still waits. Its conversation is then owed another."""
        if waiting := self._waiting(name):
            self._mail.cancel(waiting, why)
            self._execute("UPDATE openings SET mail = NULL WHERE agent = ?", (name,))

    def _renew(self, agent: Agent) -> None:
        wanted = agent.prompt if agent.prompt and agent.prompt.strip() else None
        if (waiting := self._waiting(agent.name)) and waiting["text"] != wanted:
            self.withdraw(agent.name, "the config has another prompt now" if wanted else "the config has no prompt now")
        if wanted and (opening := self._opening(agent.name)) and opening["mail"] is None:
            number = self._mail.add(None, "prompt", OWNER, agent.name, wanted)
            self._execute("UPDATE openings SET mail = ? WHERE agent = ?", (number, agent.name))

    def _opening(self, name: str) -> sqlite3.Row | None:
        return self._execute("SELECT * FROM openings WHERE agent = ?", (name,)).fetchone()

    def _waiting(self, name: str) -> sqlite3.Row | None:
        query = "SELECT mail.* FROM openings JOIN mail ON mail.id = openings.mail WHERE agent = ?"
        row = self._execute(query, (name,)).fetchone()
        return row if row and is_open(row) else None
