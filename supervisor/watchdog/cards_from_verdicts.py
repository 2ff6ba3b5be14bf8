"""Decides which cards should be open, from the verdicts and from the cards that other processes ask for. No I/O."""

from collections import defaultdict
from dataclasses import dataclass, field

from ...config.team import Agent, Team
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest
from ..storage.card_store import CardContent, CardStore, Topic
from . import card_text, verdicts
from .table_builder import TableBuilder, WatchedAgent

DOWN_CARD_AFTER = 10.0  # A restart that works is over long before this.
_ABSENCES = (CardKind.OUT_OF_SIGHT, CardKind.CRASH_LOOP, CardKind.DOWN)


@dataclass
class _CardDraft:
    agent: str | None
    text: str
    source: str = "watchdog"
    reason: str | None = None
    requests: list[CardRequest] = field(default_factory=list)  # Their texts are on the card already.
    added_lines: list[str] = field(default_factory=list)
    is_complete: bool = False  # `text` is a stored one, so it already has its added lines.

    def add(self, request: CardRequest) -> None:
        """Every worker asks for the card about the team's cap, so a repeated request adds nothing."""
        if not self.is_complete and request not in self.requests:
            self.requests.append(request)
            self.added_lines.append(request.text)

    def content(self) -> CardContent:
        return CardContent(self.agent, "\n".join([self.text, *self.added_lines]), self.source, self.reason)


class CardPlanner:
    def __init__(self, builder: TableBuilder, cards: CardStore) -> None:
        self._builder, self._cards = builder, cards
        self._sight_texts: dict[str, str] = {}  # By agent, its last out-of-sight text with no lines added.

    def plan(self, team: Team, now: float, supervisor_is_missing: bool = False) -> dict[Topic, CardContent]:
        """The cards that should be open, given the verdicts that the builder last reached."""
        builder = self._builder
        drafts: dict[Topic, _CardDraft] = {}
        limited: dict[str, list[CardRequest]] = defaultdict(list)
        for request in builder.roster.card_requests if builder.roster else ():
            self._add_request(drafts, request, "supervisor")
        for name, watched in builder.agents.items():
            if not (agent := team.agents.get(name)):
                continue
            self._add_verdict(drafts, agent, watched, now)
            for request in watched.card_requests:
                if request.kind == CardKind.LIMITED:
                    limited[agent.engine].append(request)
                else:
                    self._add_request(drafts, request, name)
        for engine, requests in limited.items():  # A usage limit is the engine's, so its agents share one card.
            names = [request.agent or "" for request in requests]
            text = card_text.limited(names, requests[0].text)
            drafts[CardKind.LIMITED, engine] = _CardDraft(names[0] if len(names) == 1 else None, text, names[0])
        for request in builder.mail.card_requests if builder.mail else ():
            self._add_request(drafts, request, "router")
        if supervisor_is_missing:
            drafts[CardKind.NO_SUPERVISOR, ""] = _CardDraft(None, card_text.NO_SUPERVISOR)
        return {topic: draft.content() for topic, draft in drafts.items()}

    def _add_verdict(self, drafts: dict[Topic, _CardDraft], agent: Agent, watched: WatchedAgent, now: float) -> None:
        name = agent.name
        if draft := self._sight_card(agent, watched):
            drafts[CardKind.OUT_OF_SIGHT, name] = draft
            if not draft.is_complete:
                self._sight_texts[name] = draft.text
        # A card that is open already stays open, though a new watchdog has only just seen the agent down.
        delay = 0 if self._cards.open_card((CardKind.DOWN, name)) else DOWN_CARD_AFTER
        if watched.has_been_down_for(delay, now) and (CardKind.CRASH_LOOP, name) not in drafts:
            drafts[CardKind.DOWN, name] = _CardDraft(name, card_text.down(agent, watched.worker.detail))

    def _sight_card(self, agent: Agent, watched: WatchedAgent) -> _CardDraft | None:
        name, verdict, beat = agent.name, watched.verdict, watched.beat
        topic = CardKind.OUT_OF_SIGHT, name
        if verdict.reason and beat:
            return _CardDraft(name, card_text.out_of_sight(agent, verdict.reason, beat), reason=verdict.reason)
        if beat and beat.lapsed_at > self._cards.last_open_at(topic):
            return _CardDraft(name, card_text.lapse_missed(agent))
        card = self._cards.open_card(topic)
        if not card or verdicts.clears(card, verdict, beat):
            return None
        if beat and verdict.sight != "down":
            return _CardDraft(name, card_text.not_yet_back(agent, card.reason), reason=card.reason)
        if text := self._sight_texts.get(name):
            return _CardDraft(name, text, reason=card.reason)
        # An earlier watchdog wrote this card. Its added lines may go out of date, so it is kept only for the
        # moment that a running worker needs to report.
        if verdict.sight == "down":
            return _CardDraft(name, card_text.down_while_out_of_sight(agent), reason=card.reason)
        return _CardDraft(name, card.text, reason=card.reason, is_complete=True)

    def _add_request(self, drafts: dict[Topic, _CardDraft], request: CardRequest, source: str) -> None:
        subject = request.subject or request.agent or ""
        if not (request.ripe or self._cards.open_card((request.kind, subject))):
            return
        # Mail that is held because an agent is away is the same trouble, so it joins the card about the absence.
        kinds = (*_ABSENCES, request.kind) if request.kind == CardKind.MAIL_HELD else (request.kind,)
        for kind in kinds:
            if draft := drafts.get((kind, subject)):
                draft.add(request)
                return
        drafts[request.kind, subject] = _CardDraft(request.agent, request.text, source, requests=[request])
