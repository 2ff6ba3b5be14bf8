"""What is stored about an agent's turns. The keys never change, and new ones have defaults."""

from typing import Literal

from msgspec import Struct

# "capped" means that its last tool was refused at a cap, and "unknown" that nothing reports on the agent's turns.
Outcome = Literal["done", "interrupted", "failed", "capped", "unknown"]


class Reply(Struct, frozen=True):
    """Mail that the agent sent to the owner."""

    id: int
    to_mail: int | None = None


class Acts(Struct, frozen=True):
    """What an agent has done with inview's tools that may tell the owner how their work stands."""

    tasks: tuple[int, ...] = ()  # the tasks that it has reported done
    assigned: tuple[int, ...] = ()
    replies: tuple[Reply, ...] = ()

    def followed_by(self, more: "Acts") -> "Acts":
        return Acts((*self.tasks, *more.tasks), (*self.assigned, *more.assigned), (*self.replies, *more.replies))


class Work(Struct, frozen=True, kw_only=True):
    """What an agent has been asked to do in one turn, and what it has reported meanwhile."""

    job: str | None = None
    for_owner: bool = False
    mail: tuple[int, ...] = ()  # the owner's letters that it was handed
    given: tuple[int, ...] = ()  # the owner's tasks, if they are all that the owner has asked for
    acts: Acts = Acts()
    last_acts: Acts = Acts()  # those since it last used a tool of its own, or got work from the owner

    @property
    def closing_acts(self) -> Acts:
        """Those that tell the owner how the work ended. A task is over with its report, whatever tools follow."""
        if self.given and {*self.acts.tasks, *self.acts.assigned}.issuperset(self.given):
            return Acts(self.acts.tasks, self.acts.assigned, self.last_acts.replies)
        return self.last_acts


class EndedTurn(Struct, frozen=True, kw_only=True):
    id: str
    at: float  # since the epoch
    outcome: Outcome
    work: Work
    seen: bool = False


class TurnLog(Struct, frozen=True):
    """The contents of turns.json."""

    open: Work | None = None
    ended: tuple[EndedTurn, ...] = ()  # the latest last

    @property
    def shown(self) -> EndedTurn | None:
        """The last finished turn, unless that would hide an answer that the owner has yet to see."""
        done = [turn for turn in reversed(self.ended) if turn.outcome == "done"]
        return next((turn for turn in done if turn.work.for_owner and not turn.seen), done[0] if done else None)

    def answering(self, mail: int) -> EndedTurn | None:
        return next((turn for turn in reversed(self.ended) if mail in turn.work.mail), None)
