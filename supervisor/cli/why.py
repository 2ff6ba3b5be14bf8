"""`why` and `logs`: what lies behind one agent's row."""

import contextlib
import time
from pathlib import Path

import click
import msgspec

from ...config.names import SERVICES, title
from ...config.team import TeamFile, Watch
from ...config.text import count, span
from ...workers.state.saved import SavedStateFile
from ..bus.messages import Evidence
from ..client import actions
from ..client.client import Client
from ..client.shown_requests import note_rows
from ..client.wording import age, clock, shown_sight, stale_warning
from .options import agent_name, as_json
from .output import say, say_json, say_wrapped

_INSPECTED = ("evidence", "witness", "trusted", "conversation", "causes")
_VERDICTS = {
    "starting": "is starting, and has not checked in yet",
    "ready": "is ready, and checks in with its first prompt",
    "in_sight": "is in sight",
    "out_of_sight": "is out of sight",
    "unwatched": "is unwatched: it has no bridge, so it is never flagged",
    "down": "is down",
    "stopped": "is stopped",
    "unknown": "was in sight when the watchdog last reported",
}


@click.command()
@agent_name
@as_json
@click.pass_obj
def why(client: Client, name: str, as_json: bool) -> None:
    """Show an agent's verdict, the evidence for it, and what the agent did unseen."""
    name = client.agent(name)
    report, row, inspection = client.status(), client.row(name), actions.inspect(client, name)
    cards = [card for card in report["cards"] if card["agent"] == name]
    unseen = SavedStateFile(client.paths, name).load().unseen
    note_rows(client.paths, [row], None if as_json else cards)
    if as_json:
        known = {field: getattr(inspection, field, None) for field in _INSPECTED}
        say_json(msgspec.to_builtins({**row, **known, "unseen": unseen, "cards": cards, "stale": report["stale"]}))
        return
    reason = f" ({row['reason']})" if row["reason"] else ""
    say(f"{title(name)} {_VERDICTS[shown_sight(row)]}{reason}. Activity: {row['activity']}.", bold=True)
    if warning := stale_warning(report):
        say(warning, "yellow")
    for text in filter(None, (row["detail"], row["mail_wait"] and f"Mail waits, because {row['mail_wait']}.")):
        say_wrapped(title(text))
    for card in cards:
        say_wrapped(card["text"])
    weaknesses = [f"{weakness.what}: {weakness.text}" for weakness in inspection.degraded] if inspection else []
    if lost := weaknesses or row["faults"]:  # The table still has the faults of a worker that cannot be asked.
        say("\nDegraded: what inview cannot rely on now", bold=True)
        for text in lost:
            say_wrapped(text)
    if inspection and row["sight"] != "unwatched":
        say("\nEvidence", bold=True)
        for line in _explain(inspection.evidence, TeamFile(client.paths.team).current().agents[name].watch):
            say_wrapped(line)
        say_wrapped(f"Witness: {inspection.witness}.")
        if inspection.trusted:
            say_wrapped(f"It is trusted for these kinds of record: {', '.join(inspection.trusted)}.")
    if unseen:
        say("\nTools that ran unseen, to review", bold=True)
        for call in unseen:
            say_wrapped(f"{clock(call.at, with_day=True)}  {call.what}")


def _explain(evidence: Evidence, watch: Watch) -> list[str]:
    if evidence.hooks:
        last = "never" if evidence.last_hook_at is None else f"{age(evidence.last_hook_at, time.time())} ago"
        lines = [f"{count(evidence.hooks, 'hook')} in this run, the last {last}."]
    elif evidence.waited:
        lines = [f"No hook in this run, after waiting {span(evidence.waited)} (grace: {span(watch.grace)})."]
    else:
        lines = ["No hook in this run, and none is due yet."]
    lines += filter(None, (evidence.bridge_error, evidence.ignored))
    if turns := evidence.turns_without_end_hook:
        lines.append(f"The end-of-turn (Stop) hook did not come for the last {count(turns, 'turn')}.")
    if evidence.unheard:
        lines.append(f"{span(evidence.unheard)} of output with no hook and no excuse (silence: {span(watch.silence)}).")
    if evidence.missed is not None:
        what = "A tool ran with no pre-tool hook" if evidence.others_arrive else "It has done work with no hook"
        lines.append(f"{what}, first {span(evidence.missed)} ago (confirm: {span(watch.confirm)}).")
    return lines


@click.command()
@agent_name
@as_json
@click.option("-n", "--lines", type=click.IntRange(1), default=200, show_default=True, help="How many of each.")
@click.pass_obj
def logs(client: Client, name: str, as_json: bool, lines: int) -> None:
    """Show an agent's terminal text and its worker's log, or a service's log."""
    name = client.agent_or_service(name)
    parts = {}
    if name not in SERVICES:
        inspection = actions.inspect(client, name, scrollback=True)
        parts["terminal"] = inspection.screen if inspection else _read(client.paths.agent(name, "screen.txt"))
    parts["log"] = _read(f"{client.paths.log(name)}.1") + _read(client.paths.log(name))
    tails = {part: text.rstrip().splitlines()[-lines:] for part, text in parts.items()}
    if as_json:
        say_json(tails)
        return
    for part, tail in tails.items():
        say(f"--- {name}: {part} ---", bold=True)
        say("\n".join(tail))


def _read(path: str) -> str:
    with contextlib.suppress(FileNotFoundError):
        return Path(path).read_text("utf-8", "replace")
    return ""
