"""What inview cannot rely on for an agent now, which `status` shows as `degraded`."""

from collections.abc import Iterator

from ...config.team import Caps
from ...supervisor.bus.messages import Reliance, Weakness
from ..engines.common.programs import is_older
from ..sight.trust import RecordKind
from .run import RunState

_REPEATED = 2  # One turn with a hook missing may be a short outage.
_BY_TIMERS = "Dead hooks may be caught only by the timers, which take minutes."
_UNCOUNTED = "Its spending is not counted."
_LOST_RECORDS: dict[RecordKind, tuple[Reliance, str]] = {
    "prompt": ("prompt_records", f"Its transcript shows no prompt that matches the hooks. {_BY_TIMERS}"),
    "response": ("response_records", f"Its transcript shows no model response that matches the hooks. {_BY_TIMERS}"),
    "tool": ("tool_records", f"Its transcript shows no tool that matches the hooks. {_BY_TIMERS}"),
    "usage": ("usage_records", f"Its transcript has no token counts that inview can read. {_UNCOUNTED}"),
    "subagent": ("usage_records", "inview finds no record of its subagents' work, so their spending is not counted."),
}


def weaknesses(run: RunState) -> tuple[Weakness, ...]:
    return (*_version(run), *_transcript(run), *_hooks(run), *_mail_and_screen(run), *_faults(run))


def _version(run: RunState) -> Iterator[Weakness]:
    version, oldest = run.cause_finder.version, run.engine.traits.oldest_version
    if version and oldest and is_older(version, oldest):
        text = f"The oldest version of {run.engine.traits.product} that inview works with is {oldest}. Upgrade it."
        yield Weakness("engine_version", text)


def _transcript(run: RunState) -> Iterator[Weakness]:
    lost, bridge = run.evidence.trust.lost, run.agent.bridge_traits
    if not run.engine.traits.has_transcript:
        if bridge.replies and run.team.caps != Caps():
            yield Weakness(
                "usage_records", f"inview reads no transcript of it. {_UNCOUNTED} The team's cap leaves it out."
            )
    elif "response" in lost and "usage" in lost and (problem := run.transcript.problem):
        yield Weakness("transcript", f"The witness is missing: {problem}. {_BY_TIMERS} {_UNCOUNTED}")
    else:
        yield from (Weakness(*words) for kind, words in _LOST_RECORDS.items() if kind in lost)


def _hooks(run: RunState) -> Iterator[Weakness]:
    if not run.agent.bridge_traits.replies:
        return
    if run.evidence.gaps.turns_without_prompt_hook >= _REPEATED:
        yield Weakness("prompt_hook", "Its prompt hook does not come, though others do. Mail costs an extra turn.")
    if run.evidence.gaps.turns_without_end_hook >= _REPEATED:
        text = "Its end-of-turn (Stop) hook does not come, though others do. Mail waits until it is idle."
        yield Weakness("end_of_turn_hook", text)


def _mail_and_screen(run: RunState) -> Iterator[Weakness]:
    if run.mail.cannot_confirm:
        text = "Nothing shows whether its model was given its mail, so that mail is not marked delivered."
        yield Weakness("mail_receipts", text)
    if run.box_unknown_since is not None and run.now - run.box_unknown_since >= run.agent.watch.grace:
        text = "Its hooks say that it is idle, but inview cannot find its input box. It cannot be woken for mail."
        yield Weakness("screen", text)


def _faults(run: RunState) -> Iterator[Weakness]:
    if faults := run.engine.faults:
        yield Weakness("engine_format", " ".join(faults))
