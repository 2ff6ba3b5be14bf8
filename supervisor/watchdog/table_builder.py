"""Everything the watchdog has heard, and the rows of the table that follow from it. No I/O."""

from dataclasses import dataclass

from ...config.team import Agent, Team
from ..bus.messages import CardRequest, Heartbeat, Mailbox, MailReport, Roster, Row, Usage, WorkerStatus, beat_interval
from . import verdicts
from .verdicts import Verdict

_SHOWN_AT_ONCE = ("activity", "card_requests", "causes", "degraded", "dialog", "finished", "attended")


@dataclass
class WatchedAgent:
    worker: WorkerStatus
    heard_at: float
    beat: Heartbeat | None = None
    verdict: Verdict = Verdict("starting")  # noqa: RUF009 (it is frozen)
    down_since: float | None = None

    @property
    def card_requests(self) -> tuple[CardRequest, ...]:
        return self.beat.card_requests if self.beat and self.verdict.sight != "stopped" else ()

    @property
    def is_absent(self) -> bool:
        return self.verdict.sight in ("out_of_sight", "down")

    def has_been_down_for(self, seconds: float, now: float) -> bool:
        return self.down_since is not None and now - self.down_since >= seconds


class TableBuilder:
    """`now` is the time for which the bus has been seen to work, so that its outages count against nobody.

    Each `on_` method returns whether the table must be made again at once.
    """

    def __init__(self) -> None:
        self.agents: dict[str, WatchedAgent] = {}
        self.roster: Roster | None = None
        self.mail: MailReport | None = None
        self._early: dict[str, Heartbeat] = {}  # These come from runs that the roster does not name yet.

    def on_roster(self, roster: Roster, now: float) -> bool:
        changed, self.roster = roster != self.roster, roster
        self.agents = {
            name: self.agents.get(name) or WatchedAgent(worker, now) for name, worker in roster.workers.items()
        }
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
            or any(getattr(before, field) != getattr(beat, field) for field in _SHOWN_AT_ONCE)
            or verdicts.judge(agent, watched.worker, beat, 0, 1) != watched.verdict
        )

    def unheard(self) -> list[str]:
        """The running agents whose current run has sent no heartbeat."""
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
        finished = beat.finished if beat else None
        return Row(
            name=agent.name,
            sight=verdict.sight,
            reason=verdict.reason,
            activity=live.activity if live else "unknown",
            pid=live.pid if live else None,
            worker_pid=worker.worker_pid,
            last_hook_at=beat.evidence.last_hook_at if beat else None,
            run=worker.run,
            away=verdict.sight == "out_of_sight" or watched.has_been_down_for(agent.watch.confirm, now),
            detail=live.detail if live else worker.detail,
            mail=self.mail.mailboxes.get(agent.name, Mailbox()) if self.mail else Mailbox(),
            mail_wait=live.mail_wait if live else None,
            usage=beat.usage if beat else worker.usage,
            sandboxed=bool(live and live.sandboxed),
            outdated=worker.outdated,
            faults=live.faults if live else (),
            degraded=tuple(weakness.what for weakness in live.degraded) if live else (),
            ready=bool(live and verdicts.is_ready(agent, verdict, live)),
            engine=agent.engine,
            folder=(beat and beat.folder) or agent.cwd,
            dialog=live.dialog if live else None,
            done=bool(live and live.activity == "idle" and finished and not finished.seen),
            last_message=finished.message if finished else None,
            turn=finished.id if finished else None,
            job=live.job if live else None,
            attended=bool(live and live.attended),
        )

    def has_reported(self, source: str) -> bool:
        """True once this process has reported, so that a missing request means that the trouble is over."""
        if source == "router":
            return self.mail is not None
        watched = self.agents.get(source)
        has_looked = watched and watched.beat and watched.beat.activity != "unknown"
        return not watched or watched.worker.state == "stopped" or bool(has_looked)


def spent_by_others(rows: list[Row]) -> dict[str, Usage]:
    tokens, cost = sum(row.usage.tokens for row in rows), sum(row.usage.cost for row in rows)
    return {row.name: Usage(tokens - row.usage.tokens, cost - row.usage.cost) for row in rows if row.worker_pid}
