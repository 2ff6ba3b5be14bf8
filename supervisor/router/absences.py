"""Who is away, kept on disk so that the lead is told once when an agent goes and once when it is back."""

import sqlite3
import time

from ...config.names import title
from ...config.team import Team
from ...config.text import listed, one_line
from ..bus.messages import Row
from .mail_store import MailStore
from .tasks import TaskStore


class AbsenceTracker:
    def __init__(self, connection: sqlite3.Connection, mail: MailStore, tasks: TaskStore) -> None:
        self._execute, self._mail, self._tasks = connection.execute, mail, tasks

    def follow(self, team: Team, rows: dict[str, Row]) -> None:
        away = {row["agent"]: row["forwarded"].split() for row in self._execute("SELECT * FROM absences")}
        for name, row in rows.items():
            if not (agent := team.agents.get(name)) or not agent.can_receive_inbox:
                continue
            if name not in away:
                if row.away:
                    self._left(team, row)
            elif row.sight in ("in_sight", "unwatched"):
                self._returned(team, name, away[name])
            elif row.sight == "starting" and agent.checks_in == "first_prompt" and not self._mail.depth.get(name):
                # Such an engine sends no hook until it is prompted, so it would stay away for ever.
                text = "inview restarted you and is checking that it can hear you. Answer with one word."
                self._mail.notify(name, text, key=f"check:{row.run}")

    def note_forwarded(self, name: str, numbers: list[int]) -> None:
        more = "".join(f"{number} " for number in numbers)
        self._execute("UPDATE absences SET forwarded = forwarded || ? WHERE agent = ?", (more, name))

    def forget(self, name: str) -> None:
        self._execute("DELETE FROM absences WHERE agent = ?", (name,))

    def _left(self, team: Team, row: Row) -> None:
        self._execute("INSERT INTO absences (agent, since) VALUES (?, ?)", (row.name, time.time()))
        who = title(row.name)
        what = "is down" if row.sight == "down" else f"is out of sight: inview cannot see what {who} does"
        text = f"{who} {what}. Assign {who} nothing new, and do not redo what {who} is working on."
        text += f" Mail for {who} is on hold" + (
            "." if team.mail.forward_after is None else ", and comes to you if that lasts."
        )
        if tasks := self._tasks.open_for(row.name):
            text += f"\n{who}'s open tasks:" + "".join(
                f"\n- task {task['id']}: {one_line(task['text'])}" for task in tasks
            )
        self._tell_lead(team, row.name, text)

    def _returned(self, team: Team, name: str, forwarded: list[str]) -> None:
        self.forget(name)
        text = f"{title(name)} is back in sight and can be given work again."
        if numbers := listed(forwarded):
            text += f" This mail was forwarded to the lead and will not reach {title(name)}: {numbers}."
            self._mail.notify(name, f"While inview could not reach you, mail {numbers} went to the lead instead.")
        self._tell_lead(team, name, text)

    def _tell_lead(self, team: Team, about: str, text: str) -> None:
        if team.lead and team.lead != about and team.agents[team.lead].can_receive_inbox:
            self._mail.notify(team.lead, text)
