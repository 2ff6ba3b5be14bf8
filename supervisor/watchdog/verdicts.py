"""The sight rules of docs/sight.md, as pure functions.

`out_of_sight` rests only on the ages in one heartbeat, never on the watchdog's clock, so no delay can cause it.
"""

from typing import Literal

from msgspec import Struct

from ...config.team import Agent, Watch
from ..bus.messages import Card, Evidence, Heartbeat, Reason, Sight, WorkerStatus

LAUNCH_ALLOWANCE = 30.0  # The first heartbeat may be late, as some engines are asked things before they start.


class Verdict(Struct, frozen=True):
    sight: Sight
    reason: Reason | None = None
    certain: bool = False  # More than one missed hook stands behind it, so `on_silence` may act on it.


def judge(agent: Agent, worker: WorkerStatus, beat: Heartbeat | None, quiet_for: float, timeout: float) -> Verdict:
    """`beat` is this run's last heartbeat, and `quiet_for` how long a working bus has carried none since."""
    if worker.state != "running":
        return Verdict(worker.state)
    if beat and beat.ended:
        return Verdict(beat.ended)
    if quiet_for > (timeout if beat else max(timeout, LAUNCH_ALLOWANCE)):
        return Verdict("down")
    if not agent.bridge_traits.reports:
        return Verdict("unwatched")
    return weigh(beat.evidence, agent.watch) if beat else Verdict("starting")


def weigh(evidence: Evidence, watch: Watch) -> Verdict:
    if evidence.bridge_error and not evidence.hooks:
        return Verdict("out_of_sight", "bridge_failed", certain=True)
    if evidence.ignored:
        return Verdict("out_of_sight", "replies_ignored", certain=True)
    timed_out = evidence.unheard >= watch.allowed_silence(evidence.hooks > 0) or (
        not evidence.hooks and evidence.waited >= watch.grace
    )
    missed = evidence.missed is not None and evidence.missed >= watch.confirm
    if not (timed_out or missed):
        return Verdict("in_sight" if evidence.hooks else "starting")
    missed_again = evidence.missed_again is not None and evidence.missed_again >= watch.confirm
    if not evidence.hooks:
        reason = "never_checked_in"
    else:
        reason = "tools_unchecked" if missed and evidence.others_arrive else "went_silent"
    return Verdict("out_of_sight", reason, certain=timed_out or missed_again)


def is_ready(agent: Agent, verdict: Verdict, beat: Heartbeat) -> bool:
    """Whether it waits for its first prompt, before which its engine sends no hook."""
    is_due = agent.checks_in == "start" or beat.evidence.waited or beat.evidence.missed is not None
    return verdict.sight == "starting" and beat.activity == "idle" and not is_due


def clears(card: Card, verdict: Verdict, beat: Heartbeat | None) -> bool:
    """Whether an open out-of-sight card closes. A restart alone does not close it; the right hook does."""
    if verdict.sight == "in_sight":
        return card.reason != "tools_unchecked" or bool(beat and beat.evidence.tool_hooks)
    return verdict.sight in ("stopped", "unwatched")


def response(
    agent: Agent, verdict: Verdict, beat: Heartbeat, card: Card, resumed: bool
) -> Literal["pause", "restart"] | None:
    """What `on_silence` calls for now. `resumed` means that the owner has lifted a pause since the card opened."""
    hook_is_the_only_limit = bool(agent.folders and agent.folders.write is not None and not beat.sandboxed)
    choice = agent.watch.on_silence or ("pause" if hook_is_the_only_limit else "warn")
    if verdict.sight != "out_of_sight" or not verdict.certain or beat.activity == "paused":
        return None
    if choice == "pause" and not resumed:
        return "pause"
    return "restart" if choice == "restart" and not card.restarted else None
