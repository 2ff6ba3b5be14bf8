"""The cards that a worker asks for when its agent runs, but was started without something."""

from collections.abc import Iterator

from ...config.names import title
from ...config.paths import digest
from ...config.text import inert
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest
from .run import RunState


def launch_cards(run: RunState) -> Iterator[CardRequest]:
    name = run.agent.name
    if losses := run.conversation.losses:
        text = inert(f"{title(name)} could not go on just where it left off. {' '.join(losses)}")
        # Each run's loss is news, so it must not join an earlier card, which may have been dismissed.
        yield CardRequest(CardKind.INCOMPLETE_RESTART, name, text, subject=f"{name} {run.id}")
    if why := run.why_no_tools:
        text = f"{title(name)} has no team tools, so it gets mail but cannot send any or work with tasks. {why}"
        yield CardRequest(CardKind.NO_TEAM_TOOLS, name, inert(text))
    if why := run.why_no_attach:
        text = f"{title(name)} is running, but `inview attach` cannot work, since its socket could not be made: {why}."
        yield CardRequest(CardKind.NO_ATTACH, name, inert(text))
    for notice in run.engine.notices:  # Each has its own card, so dismissing one hides no other.
        text = inert(f"{title(name)}: {notice}")
        yield CardRequest(CardKind.ENGINE_FILES, name, text, subject=f"{name} {digest(notice)}")
