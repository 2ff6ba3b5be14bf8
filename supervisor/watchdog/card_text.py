"""What the watchdog's cards say: what is wrong, what that puts at risk, the likely cause and what to do."""

from ...config.names import title
from ...config.team import Agent
from ...config.text import span
from ..bus.messages import Heartbeat, Reason

NO_SUPERVISOR = (
    "inview's supervisor is dead or hung. Agents carry on and are still watched, but nothing that dies will be "
    "restarted. To take the team back without interrupting it: `inview up`"
)


def out_of_sight(agent: Agent, reason: Reason, beat: Heartbeat) -> str:
    who, evidence = title(agent.name), beat.evidence
    unseen = f"inview can't see what {who} does, so folder limits may not apply."
    if reason == "bridge_failed":
        wrong = f"{who} started without a way to report. {unseen} {evidence.bridge_error}"
    elif reason == "replies_ignored":
        wrong = f"{who}'s engine does not obey inview's replies, so folder limits may not apply. {evidence.ignored}"
    elif reason == "tools_unchecked":
        wrong = f"{who} is running tools that inview is not asked about first, so folder limits may not apply."
    elif evidence.missed is not None:
        wrong = f"{who} {'is working' if beat.activity == 'working' else 'has done work'}, but {unseen}"
    elif reason == "never_checked_in":
        wrong = f"{who} is running, but has not reported in {span(agent.watch.grace)}. {unseen}"
    else:
        wrong = f"{who} has been busy, or has had a prompt, for {span(agent.watch.silence)} with no report. {unseen}"
    remedies = [cause.remedy for cause in beat.causes if cause.remedy]
    restart = f"Restart & Continue: `inview restart {agent.name}`"
    sentences = [wrong, "New mail is on hold.", *(cause.finding for cause in beat.causes)]
    if beat.activity == "paused":
        sentences.append(f"{who} is paused; `inview resume {agent.name}` lets {who} go on unseen.")
    sentences += ["A restart alone will not help.", *remedies, f"Then {restart}"] if remedies else [restart]
    return " ".join(sentences)


def cause(beat: Heartbeat) -> str | None:
    found = (beat.evidence.bridge_error, beat.evidence.ignored, *(cause.finding for cause in beat.causes))
    return " ".join(filter(None, found)) or None


def lapse_missed(agent: Agent) -> str:
    return (
        f"{title(agent.name)} was out of sight for a time, so folder limits may not have applied. "
        f"To see what was done unseen: `inview why {agent.name}`"
    )


def not_yet_back(agent: Agent, reason: str | None) -> str:
    sign = "asks inview about a tool" if reason == "tools_unchecked" else "reports"
    who = title(agent.name)
    return f"{who} was out of sight and has been restarted. This clears as soon as {who} {sign}."


def down_while_out_of_sight(agent: Agent) -> str:
    return (
        f"{title(agent.name)} was out of sight before going down, so folder limits may not have applied. "
        f"New mail is on hold. Restart & Continue: `inview restart {agent.name}`"
    )


def degraded(names: list[str], beats: list[Heartbeat]) -> str:
    engine = f"{beats[0].product} {beats[0].engine_version}".strip()
    found = dict.fromkeys(weakness.text for beat in beats for weakness in beat.degraded)
    return (
        f"inview cannot rely on all that it needs for {', '.join(map(title, names))} ({engine}). {' '.join(found)} "
        "`inview doctor` checks the engine. If an update is the cause, upgrade inview or go back to the earlier engine."
    )


def limited(names: list[str], limit: str) -> str:
    return f"{', '.join(map(title, names))}: {limit}"


def down(agent: Agent, detail: str | None) -> str:
    return (
        f"{title(agent.name)} is down and is doing no work. New mail is on hold. "
        f"{detail or 'Its worker has stopped answering.'} To start it now: `inview restart {agent.name}`"
    )
