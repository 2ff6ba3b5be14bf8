"""Judges a round of chaos from the facts that it recorded. Pure, so that tests can feed it planted faults.

Times are seconds since the epoch.
"""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

# These repeat docs/sight.md. They are not imported, so that a change to inview cannot loosen its own check.
CONFIRM = 3  # from unseen work to its card
DOWN_CARD_AFTER = 10
EPISODE_GAP = 300
ENDS_FOR_A_CARD = 5  # of one process, before a card about its restarts

BLAME_WINDOW = 90  # A card may be blamed on a fault this long before it, since hangs are slow to be noticed.
REPEAT_WINDOW = 10  # A fault this long before mail arrives may still lose the record of its delivery.
KEPT_SERVICES = ("broker", "watchdog", "router")


class Letter(NamedTuple):
    to: str
    text: str


class Arrival(NamedTuple):
    """A message that an engine's model responded to, by that engine's journal."""

    number: int
    agent: str
    text: str
    at: float


class Opening(NamedTuple):
    """A card was opened, or was reopened within its episode."""

    card: int
    kind: str
    agent: str | None
    at: float


class Card(NamedTuple):
    kind: str
    agent: str | None
    opened_at: float
    closed_at: float | None


@dataclass
class Outage:
    """A time for which an engine called no hooks."""

    agent: str
    began: float
    ended: float = math.inf
    complete: bool = False  # One run of the engine did unseen work, and lasted until its hooks were back.
    watched: bool = True  # False if it ended while the table was stale, so that its card may come afterwards.
    shown_at: float | None = None  # when `status` was first seen to say `out_of_sight`
    offered_mail: str | None = None  # the state of a message that was then sent to it, if the router answered
    took_task: bool = False  # whether a task could then be assigned to it
    refused_task: bool = False  # whether the router answered, and refused it


@dataclass
class Facts:
    agents: list[str]
    lead: str
    sent: list[Letter] = field(default_factory=list)
    accepted: dict[int, Letter] = field(default_factory=dict)  # by the id that the router gave
    arrivals: list[Arrival] = field(default_factory=list)  # in each engine's own order
    strikes: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # signals, by agent or service
    # The signals that end a process: each SIGKILL, and each freeze that is left for inview to take for a hang.
    fatal_strikes: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    outages: list[Outage] = field(default_factory=list)
    openings: list[Opening] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    work: dict[str, list[float]] = field(default_factory=dict)  # when each engine got mail or a line typed by inview
    runs: dict[str, list[str]] = field(default_factory=dict)  # the conversation of each start of each engine
    unsettled: list[str] = field(default_factory=list)  # what was still amiss long after the last fault
    processes_before_down: int = 0
    left_after_down: list[str] = field(default_factory=list)

    def outages_of(self, agent):
        return sorted((outage for outage in self.outages if outage.agent == agent), key=lambda outage: outage.began)

    def struck(self, name, since=-math.inf, until=math.inf):
        """How many signals an agent or a service was sent in that time."""
        return sum(since <= at <= until for at in self.strikes.get(name, ()))

    def ended(self, name, until=math.inf):
        """How many times an agent or a service was sent a signal that ends it."""
        return sum(at <= until for at in self.fatal_strikes.get(name, ()))

    def troubled(self, agent, since, until):
        """Whether an agent met a signal or an outage in that time."""
        in_outage = any(outage.began <= until and outage.ended >= since for outage in self.outages_of(agent))
        return in_outage or self.struck(agent, since, until) > 0


def problems(facts):
    for rule in (
        settled,
        mail_arrived_once,
        mail_kept_its_order,
        each_outage_had_its_own_card,
        no_other_false_alarm,
        one_card_an_episode,
        no_work_while_out_of_sight,
        only_signals_restarted_engines,
        down_left_nothing,
        round_proved_something,
    ):
        yield from rule(facts)


def settled(facts):
    for what in facts.unsettled:
        yield f"It never became calm: {what}."


def arrivals_by_number(facts):
    arrivals = defaultdict(list)
    for arrival in facts.arrivals:
        arrivals[arrival.number].append(arrival)
    return arrivals


def mail_arrived_once(facts):
    for arrival in facts.arrivals:
        letter = facts.accepted.get(arrival.number)
        if letter is None or letter.text != arrival.text:
            yield f"Mail {arrival.number} reached {arrival.agent} as {arrival.text!r}, but {letter} was accepted."
    by_number = arrivals_by_number(facts)
    for number, letter in facts.accepted.items():
        arrivals = by_number[number]
        engines = {arrival.agent for arrival in arrivals}
        if engines not in ({letter.to}, {facts.lead}):
            yield f"Mail {number} for {letter.to} reached {' and '.join(sorted(engines)) or 'no engine'}."
            continue
        if engines != {letter.to} and not facts.troubled(letter.to, -math.inf, arrivals[0].at):
            yield f"Mail {number} went to the lead, though {letter.to} had met no fault."
        for first, second in itertools.pairwise(arrivals):
            if not facts.troubled(first.agent, first.at - REPEAT_WINDOW, second.at):
                yield f"Mail {number} was repeated to {first.agent} with no fault between."


def mail_kept_its_order(facts):
    for agent in facts.agents:
        own = {number for number, letter in facts.accepted.items() if letter.to == agent}
        numbers = [arrival.number for arrival in facts.arrivals if arrival.agent == agent and arrival.number in own]
        without_repeats = list(dict.fromkeys(numbers))
        if without_repeats != sorted(without_repeats):
            yield f"The mail of {agent} came out of order."


def each_outage_had_its_own_card(facts):
    """Each outage has one opening, and each opening has an outage. An outage begins only once the last has cleared."""
    for agent in facts.agents:
        unexplained = [
            opening for opening in facts.openings if (opening.kind, opening.agent) == ("out_of_sight", agent)
        ]
        outages = facts.outages_of(agent)
        for index, outage in enumerate(outages):
            latest = outage.ended
            if not (outage.watched and outage.complete):
                latest = outages[index + 1].began if index + 1 < len(outages) else math.inf
            own = [opening for opening in unexplained if outage.began + CONFIRM <= opening.at <= latest]
            if own:
                unexplained.remove(own[0])
            elif outage.complete:
                yield f"Outage {index + 1} of {agent}, at {outage.began:.1f}, had no card of its own."
        for opening in unexplained:
            yield _false_alarm(opening)


def no_other_false_alarm(facts):
    for opening in facts.openings:
        if opening.kind != "out_of_sight" and not _has_a_cause(opening, facts):
            yield _false_alarm(opening)


def _has_a_cause(opening, facts):
    since = opening.at - BLAME_WINDOW
    match opening.kind:
        case "down":
            return facts.struck(opening.agent, since, opening.at - DOWN_CARD_AFTER) > 0
        case "mail_held":
            return facts.troubled(opening.agent, since, opening.at)
        case "no_supervisor":
            return facts.struck("supervisor", since, opening.at) > 0
        case "keeps_restarting" | "crash_loop" | "service_down":
            names = [opening.agent] if opening.agent else KEPT_SERVICES
            return any(facts.ended(name, opening.at) >= ENDS_FOR_A_CARD for name in names)
    return False


def _false_alarm(opening):
    return f"False alarm: card {opening.card} ({opening.kind}) for {opening.agent or 'the team'}, at {opening.at:.1f}."


def one_card_an_episode(facts):
    for agent in facts.agents:
        own = [card for card in facts.cards if (card.kind, card.agent) == ("out_of_sight", agent)]
        for first, second in itertools.pairwise(own):
            if first.closed_at is None or second.opened_at - first.closed_at < EPISODE_GAP:
                yield f"{agent} got two cards in one episode."


def no_work_while_out_of_sight(facts):
    for outage in facts.outages:
        if outage.shown_at is None or not outage.complete:
            continue
        during = f"while out of sight at {outage.shown_at:.1f}"
        if any(outage.shown_at <= at <= outage.ended for at in facts.work.get(outage.agent, ())):
            yield f"{outage.agent} was woken or given mail {during}."
        if outage.offered_mail not in (None, "held", "forwarded"):
            yield f"Mail for {outage.agent} was {outage.offered_mail}, not held, {during}."
        if outage.took_task:
            yield f"{outage.agent} was assigned a task {during}."


def only_signals_restarted_engines(facts):
    """So a fault in a service, or in a teammate, interrupts nobody."""
    for agent, conversations in facts.runs.items():
        if len(conversations) - 1 > facts.ended(agent):
            yield f"{agent} was restarted {len(conversations) - 1} times, but sent {facts.ended(agent)} fatal signals."
        if len(set(conversations)) > 1:
            yield f"{agent} lost its conversation in a restart."


def down_left_nothing(facts):
    for what in facts.left_after_down:
        yield f"Left after down: {what}"


def round_proved_something(facts):
    """The other rules would all hold for a round in which nothing happened."""
    if len(facts.accepted) < len(facts.sent):
        yield f"{len(facts.sent)} messages were sent, but only {len(facts.accepted)} got an id of their own."
    if not any(facts.strikes.values()):
        yield "No signal was sent."
    if not any(sum(outage.complete for outage in facts.outages_of(agent)) > 1 for agent in facts.agents):
        yield "No agent had two outages."
    if not any(outage.complete and outage.offered_mail and outage.refused_task for outage in facts.outages):
        yield "No agent was offered work while out of sight."
    if facts.processes_before_down < 2 * len(facts.agents):
        yield "The search for processes left after `down` did not find the running team."
