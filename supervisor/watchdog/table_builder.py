"""Everything the watchdog has heard, and the table and cards that follow from it. No I/O."""

from collections import defaultdict
from dataclasses import dataclass

from ...config.names import title
from ...config.team import Agent, Team
from ..bus.messages import CardRequest, Heartbeat, Mailbox, MailReport, Roster, Row, Usage, WorkerStatus, beat_interval
from . import verdicts, wording
from .cards import Cards, Topic, Wanted
from .verdicts import Verdict

DOWN_CARD_AFTER = 10.0  # A restart that works is over long before this.
OUT_OF_SIGHT = "out_of_sight"


@dataclass
class Watched:
    worker: WorkerStatus
    heard_at: float
    beat: Heartbeat | None = None
    verdict: Verdict = Verdict("starting")  # noqa: RUF009 (it is frozen)
    down_since: float | None = None


class TableBuilder:
    """`now` is the time for which the bus has been seen to work, so that its outages count against nobody."""

    def __init__(self) -> None:
        self.agents: dict[str, Watched] = {}
        self.roster: Roster | None = None
        self.mail: MailReport | None = None
        self._early: dict[str, Heartbeat] = {}  # from a run that the roster does not name yet

    def on_roster(self, roster: Roster, now: float) -> bool:
        """Each `hear` returns whether the table must be made again at once."""
        changed, self.roster = roster != self.roster, roster
        self.agents = {name: self.agents.get(name) or Watched(worker, now) for name, worker in roster.workers.items()}
        for name, worker in roster.workers.items():
            watched = self.agents[name]
            if worker.run != watched.worker.run:
                watched.beat, watched.heard_at = None, now
            watched.worker = worker
            if (early := self._early.pop(name, None)) and early.run == worker.run:
                watched.beat = early
        return changed

    def on_mail_report(self, report: MailReport) -> bool:
        changed, self.mail = report != self.mail, report
        return changed

    def on_heartbeat(self, agent: Agent, beat: Heartbeat, now: float) -> bool:
        watched = self.agents.get(agent.name)
        if not watched or watched.worker.run != beat.run:
            self._early[agent.name] = beat
            return False
        before, watched.beat, watched.heard_at = watched.beat, beat, now
        return (
            before is None
            or (before.activity, before.card_requests, before.causes)
            != (beat.activity, beat.card_requests, beat.causes)
            or verdicts.judge(agent, watched.worker, beat, 0, 1) != watched.verdict
        )

    def unheard(self) -> list[str]:
        return [name for name, watched in self.agents.items() if watched.worker.state == "running" and not watched.beat]

    def rows(self, team: Team, now: float) -> list[Row]:
        timeout = 3 * beat_interval(len(team.agents)) + 3
        return [self._row(agent, now, timeout) for agent in team.agents.values() if agent.name in self.agents]

    def _row(self, agent: Agent, now: float, timeout: float) -> Row:
        watched = self.agents[agent.name]
        worker, beat = watched.worker, watched.beat
        watched.verdict = verdict = verdicts.judge(agent, worker, beat, now - watched.heard_at, timeout)
        if verdict.sight != "down":
            watched.down_since = None
        elif watched.down_since is None:
            watched.down_since = now
        live = beat if verdict.sight not in ("down", "stopped") else None
        long_down = watched.down_since is not None and now - watched.down_since >= agent.watch.confirm
        return Row(
            name=agent.name,
            sight=verdict.sight,
            reason=verdict.reason,
            activity=live.activity if live else "unknown",
            pid=live.pid if live else None,
            worker_pid=worker.worker_pid,
            last_hook_at=beat.evidence.last_hook_at if beat else None,
            run=worker.run,
            away=verdict.sight == OUT_OF_SIGHT or long_down,
            detail=live.detail if live else worker.detail,
            mail=self.mail.mailboxes.get(agent.name, Mailbox()) if self.mail else Mailbox(),
            mail_wait=live.mail_wait if live else None,
            usage=beat.usage if beat else worker.usage,
            sandboxed=bool(live and live.sandboxed),
            outdated=worker.outdated,
            faults=live.faults if live else (),
        )

    def has_spoken(self, source: str) -> bool:
        if source == "router":
            return self.mail is not None
        watched = self.agents.get(source)
        has_looked = watched and watched.beat and watched.beat.activity != "unknown"
        return not watched or watched.worker.state == "stopped" or bool(has_looked)

    def wanted(self, team: Team, cards: Cards, now: float) -> dict[Topic, Wanted]:
        """The cards that should be open, given the verdicts that `rows` last reached."""
        wanted: dict[Topic, Wanted] = {}
        limited: dict[str, list[CardRequest]] = defaultdict(list)

        def add(request: CardRequest, source: str) -> None:
            if not (request.ripe or cards.open_card((request.kind, request.agent or ""))):
                return
            # One trouble, one card: what follows from an agent's absence joins the card about it.
            topics = [(kind, request.agent or "") for kind in (OUT_OF_SIGHT, "crash_loop", "down")]
            joins = [wanted[topic] for topic in topics if topic in wanted and request.kind == "mail_held"]
            own = Wanted(request.agent, request.text, source)
            card = joins[0] if joins else wanted.setdefault((request.kind, request.agent or ""), own)
            if request.text not in card.text:
                card.text += f"\n{request.text}"

        for request in self.roster.card_requests if self.roster else ():
            add(request, "supervisor")
        for name, watched in self.agents.items():
            if not (agent := team.agents.get(name)):
                continue
            if card := _sight_card(agent, watched, cards):
                wanted[OUT_OF_SIGHT, name] = card
            timeout = 0 if cards.open_card(("down", name)) else DOWN_CARD_AFTER  # A new watchdog keeps the card.
            long_down = watched.down_since is not None and now - watched.down_since >= timeout
            if long_down and ("crash_loop", name) not in wanted:
                wanted["down", name] = Wanted(name, wording.down(agent, watched.worker.detail), "watchdog")
            for request in watched.beat.card_requests if watched.beat and watched.verdict.sight != "stopped" else ():
                if request.kind == "limited":
                    limited[agent.engine].append(request)
                else:
                    add(request, name)
        for engine, card_requests in limited.items():
            names = [request.agent or "" for request in card_requests]
            text = f"{', '.join(map(title, names))}: {card_requests[0].text}"
            wanted["limited", engine] = Wanted(names[0] if len(names) == 1 else None, text, names[0])
        for request in self.mail.card_requests if self.mail else ():
            add(request, "router")
        return wanted


def _sight_card(agent: Agent, watched: Watched, cards: Cards) -> Wanted | None:
    verdict, beat = watched.verdict, watched.beat
    if verdict.reason and beat:
        return Wanted(agent.name, wording.out_of_sight(agent, verdict.reason, beat), "watchdog", verdict.reason)
    if beat and beat.lapsed_at > cards.last_open_at((OUT_OF_SIGHT, agent.name)):
        return Wanted(agent.name, wording.lapse_missed(agent), "watchdog")
    card = cards.open_card((OUT_OF_SIGHT, agent.name))
    if not card or verdicts.clears(card, verdict, beat):
        return None
    restarted = beat and verdict.sight != "down"
    text = wording.not_yet_back(agent, card.reason) if restarted else card.text.partition("\n")[0]
    return Wanted(agent.name, text, "watchdog", card.reason)


def spent_by_others(rows: list[Row]) -> dict[str, Usage]:
    tokens, cost = sum(row.usage.tokens for row in rows), sum(row.usage.cost for row in rows)
    return {row.name: Usage(tokens - row.usage.tokens, cost - row.usage.cost) for row in rows if row.worker_pid}
