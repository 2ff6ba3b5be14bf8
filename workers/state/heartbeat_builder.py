"""Puts a run's state into the messages that others read: its heartbeat, and the answer to `Inspect`."""

from ...supervisor.bus import messages as m
from ..dialogs.wording import dialog
from ..sight.causes import CauseSource
from ..terminal.emulator import Terminal
from .launch_cards import launch_cards
from .life_cycle import Phase
from .run import RunState
from .stall_cards import stall_cards
from .weaknesses import weaknesses

_SLOW_LAUNCH = 5.0  # A launch that has taken this long is worth a word in `status`.


def heartbeat(run: RunState, pid: int | None, causes: tuple[m.Cause, ...]) -> m.Heartbeat:
    paused = run.pause.why if run.pause.frozen or run.life.phase is Phase.WAITING else None
    return m.Heartbeat(
        run=run.id,
        pid=pid,
        evidence=run.evidence_summary,
        activity="paused" if paused else _activity(run),
        detail=paused or _detail(run),
        mail_wait=None if paused else run.mail.delivery.why_waiting,
        causes=causes,
        card_requests=(*stall_cards(run), *launch_cards(run)),
        usage=run.spend.usage,
        others=run.spend.heard,
        sandboxed=run.sandboxed,
        resumed_at=run.resumed_at,
        lapsed_at=run.lapsed_at,
        faults=run.engine.faults,
        degraded=weaknesses(run),
        engine_version=run.cause_finder.reported_version,
        tried=run.has_finished_a_turn and not run.is_counting,
        product=run.engine.traits.product,
        finished=run.turns.history.finished(),
        job=run.turns.job,
        dialog=dialog(run.dialogs),
        attended=run.attended,
        folder=run.conversation.folder,
    )


def is_settled(run: RunState, beat: m.Heartbeat) -> bool:
    """Whether the heartbeat will stay as it is, however much time passes, until something happens."""
    timers_run = run.is_counting or beat.evidence.unheard or run.box_unknown_since or not run.mail.delivery.is_at_rest
    awaits_version = beat.engine_version is None or (run.hook_times and run.cause_finder.version_is_pending)
    in_trouble = run.may_be_out_of_sight or stall_cards(run) or beat.causes or run.pause.why
    return beat.activity == "idle" and not (timers_run or awaits_version or in_trouble or run.turns.open_work)


def inspection(run: RunState, terminal: Terminal, causes: tuple[m.Cause, ...], asked: m.Inspect) -> m.Inspection:
    return m.Inspection(
        evidence=run.evidence_summary,
        witness=run.transcript.describe(
            run.evidence.witness_proven, run.has_finished_a_turn or run.may_be_out_of_sight
        ),
        screen=terminal.contents() if asked.scrollback else "\n".join(terminal.rows()),
        conversation=run.conversation.id,
        causes=causes,
        output_at=run.output_times.seconds(),
        hooks_at=run.hook_times.seconds(),
        box=run.activity.screen.box,
        coloured=terminal.coloured() if asked.coloured else "",
        dialog=dialog(run.dialogs, asked.whole),
        witness_proven=run.evidence.witness_proven,
        trusted=tuple(sorted(run.evidence.trust.proven)),
        degraded=weaknesses(run),
        finished=run.turns.history.finished(asked.whole),
    )


def current_causes(run: RunState, bridge: CauseSource) -> tuple[m.Cause, ...]:
    """The search starts before the verdict, so that the card can name the cause when it opens."""
    if not run.agent.bridge_traits.reports:
        return ()
    if run.evidence.threshold_fraction(run.now) >= (0.2 if run.evidence.has_misses else 0.8):
        return run.cause_finder.causes(run.now, bridge)
    if run.hook_times:
        run.cause_finder.on_hooks_working(proven=run.evidence.witness_proven or not run.engine.traits.has_transcript)
    return ()


def _activity(run: RunState) -> m.Activity:
    """A blank terminal with no engine behind it must not pass for an idle one."""
    activity = run.shown_activity
    return "unknown" if activity == "idle" and run.life.phase in (Phase.WAITING, Phase.PREPARING) else activity


def _detail(run: RunState) -> str | None:
    if run.cap:
        return "at a cap"
    if run.api_errors.limited:
        return run.api_errors.describe(run.engine.traits.product)
    if run.life.phase is Phase.PREPARING and run.now - run.life.since >= _SLOW_LAUNCH:
        return "its launch is still being prepared"
    return run.activity.screen.dialog
