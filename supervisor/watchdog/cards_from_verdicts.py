"""Decides which cards should be open, from the verdicts and from the cards that other processes ask for. No I/O."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from ...config.team import Agent, Team
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest, Heartbeat, engine_subject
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
    cause: str | None = None
    requests: list[CardRequest] = field(default_factory=list)  # Their texts are on the card already.
    added_lines: list[str] = field(default_factory=list)
    is_complete: bool = False  # `text` is a stored one, so it already has its added lines.

    def add(self, request: CardRequest) -> None:
        """Every worker asks for the card about the team's cap, so a repeated request adds nothing."""
        if not self.is_complete and request not in self.requests:
            self.requests.append(request)
            self.added_lines.append(request.text)

    def content(self) -> CardContent:
        return CardContent(self.agent, "\n".join([self.text, *self.added_lines]), self.source, self.reason, self.cause)


class CardPlanner:
    def __init__(self, builder: TableBuilder, cards: CardStore) -> None:
        self._builder, self._cards = builder, cards
        self._sight_texts: dict[str, str] = {}  # By agent, its last out-of-sight text with no lines added.
        self._degraded_texts: dict[str, str] = {}  # the same, by engine and version
        self._known_lapses: dict[str, float] = {}  # By agent, its `lapsed_at` when this watchdog last looked.

    def plan(self, team: Team, now: float, supervisor_is_missing: bool = False) -> dict[Topic, CardContent]:
        """The cards that should be open, given the verdicts that the builder last reached."""
        builder = self._builder
        drafts: dict[Topic, _CardDraft] = {}
        limited: dict[str, list[CardRequest]] = defaultdict(list)
        self._add_degraded(drafts, team)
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
            if not self._waits_for_cap(request):
                self._add_request(drafts, request, "router")
        if supervisor_is_missing:
            drafts[CardKind.NO_SUPERVISOR, ""] = _CardDraft(None, card_text.NO_SUPERVISOR)
        return {topic: draft.content() for topic, draft in drafts.items()}

    def _waits_for_cap(self, request: CardRequest) -> bool:
        """The cap's card has the remedy for such mail, which `inview resume` is not."""
        watched = self._builder.agents.get(request.subject or request.agent or "")
        if request.kind != CardKind.MAIL_HELD or not watched or watched.is_absent:
            return False
        return any(own.kind == CardKind.CAP for own in watched.card_requests)

    def _add_degraded(self, drafts: dict[Topic, _CardDraft], team: Team) -> None:
        """All the agents on one version of an engine share a card."""
        by_subject: dict[str, dict[str, Heartbeat]] = defaultdict(dict)
        starting: set[str] = set()  # the engines that have an agent whose version is not known yet
        for name, watched in self._builder.agents.items():
            if name not in team.agents or watched.verdict.sight == "stopped":
                continue
            if watched.beat and watched.beat.engine_version is not None:
                by_subject[engine_subject(team.agents[name].engine, watched.beat.engine_version)][name] = watched.beat
            else:
                starting.add(team.agents[name].engine)
        for subject, beats in by_subject.items():
            weak = {name: beat for name, beat in beats.items() if beat.degraded}
            # An agent that is out of sight or down has a graver card, which names its faults.
            is_news = any(not self._builder.agents[name].is_absent for name in weak)
            if is_news or (weak and self._cards.open_card((CardKind.DEGRADED, subject))):
                text = self._degraded_texts[subject] = card_text.degraded(list(weak), list(weak.values()))
                agent = next(iter(weak)) if len(weak) == 1 else None
                drafts[CardKind.DEGRADED, subject] = _CardDraft(agent, text, reason=self._all_lost(subject, weak))
        for card in self._cards.all_open():
            if card.kind != CardKind.DEGRADED or not card.reason or (card.kind, card.subject) in drafts:
                continue
            # A restart forgets what was seen, so the card stays until this version has done a turn well.
            beats = by_subject.get(card.subject, {})
            in_use = beats or card.subject.split()[0] in starting
            if in_use and not any(beat.tried for beat in beats.values()):
                text = self._degraded_texts.get(card.subject)
                draft = _CardDraft(card.agent, text or card.text, reason=card.reason, is_complete=not text)
                drafts[card.kind, card.subject] = draft

    def _all_lost(self, subject: str, weak: dict[str, Heartbeat]) -> str:
        """The card's reason lists all that has ever been on it. A card that only `doctor` asks for has none."""
        earlier = (
            card.reason for card in self._cards.latest() if (card.kind, card.subject) == (CardKind.DEGRADED, subject)
        )
        lost = {weakness.what for beat in weak.values() for weakness in beat.degraded}
        return " ".join(sorted({*lost, *(next(earlier, None) or "").split()}))

    def _has_new_lapse(self, name: str, beat: Heartbeat) -> bool:
        """A change tells this, whatever the clock has done. Times are compared only by a new watchdog."""
        known, self._known_lapses[name] = self._known_lapses.get(name), beat.lapsed_at
        last_open_at = self._cards.last_open_at((CardKind.OUT_OF_SIGHT, name))
        if known is None:
            return beat.lapsed_at > last_open_at
        return beat.lapsed_at not in (0, known) and last_open_at != math.inf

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
        has_new_lapse = beat and self._has_new_lapse(name, beat)
        if verdict.reason and beat:
            text = card_text.out_of_sight(agent, verdict.reason, beat)
            return _CardDraft(name, text, reason=verdict.reason, cause=card_text.cause(beat))
        if has_new_lapse:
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
        drafts[request.kind, subject] = _CardDraft(
            request.agent, request.text, source, reason=request.reason, requests=[request]
        )
