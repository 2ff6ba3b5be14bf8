"""`status` and `cards`."""

import click

from ...config.text import count
from ..client import wording
from ..client.client import Client
from ..client.shown_requests import note_rows
from ..client.status import ALARMING_SIGHTS, TeamStatus
from ..client.status_line import status_line
from ..storage.records import CardRecord
from .agent_table import show_agents
from .options import as_json
from .output import say, say_json, say_wrapped


@click.command()
@as_json
@click.option("--check", is_flag=True, help="Exit with 1 if anything needs you, or the team is not running.")
@click.option("--line", is_flag=True, help="Print one short line, for a tmux status bar or a prompt.")
@click.pass_obj
def status(client: Client, as_json: bool, check: bool, line: bool) -> None:
    """Show each agent's sight and activity, and what needs you."""
    if line and as_json:
        raise click.UsageError("Give --line or --json, not both.")
    if line and not (check or client.has_config):  # A prompt runs this in every folder.
        return
    report = client.status()
    if as_json:
        say_json(report)
    elif line:
        say(status_line(report))
    else:
        show_status(report)
    if not line:
        note_rows(client.paths, report["agents"], None if as_json else report["cards"])
    if check and _needs_the_owner(report):
        raise SystemExit(1)


def _needs_the_owner(report: TeamStatus) -> bool:
    return bool(
        report["stale"]
        or report["cards"]
        or any(row["sight"] in ALARMING_SIGHTS for row in report["agents"])
        or any(not service["pid"] for service in report["services"])
        or any(destination["error"] for destination in report["notify"])
    )


def show_status(report: TeamStatus) -> None:
    if not report["running"]:
        say(wording.NOT_RUNNING)
        if waiting := wording.waiting_for_owner(report):
            say(waiting)
        return
    if warning := wording.stale_warning(report):
        say(warning, "yellow", bold=True)
    show_cards(report["cards"])
    show_agents(report["agents"])
    if waiting := wording.waiting_for_owner(report):
        say(f"\n{waiting}")
    if any(not service["pid"] for service in report["services"]):
        say()
        say("  ".join(f"{service['name']} {service['pid'] or 'DOWN'}" for service in report["services"]), "red")
    for destination in report["notify"]:
        if destination["error"]:
            waiting = f" News of {count(destination['waiting'], 'event')} waits, and inview keeps trying."
            say(wording.cannot_notify(destination) + (waiting if destination["waiting"] else ""), "red")


def show_cards(cards: list[CardRecord]) -> None:
    for card in cards:
        heading = f"card {card['id']}, {card['kind']}, since {wording.clock(card['opened_at'])}"
        if card["closed_at"]:
            say(f"Cleared at {wording.clock(card['closed_at'])}: {heading}", bold=True)
        else:
            say(f"Needs you: {heading}", "red", bold=True)
        say_wrapped(card["text"])
        if card["closed_at"] and (cause := card["cause"]) and cause not in card["text"]:
            say_wrapped(f"What had been found: {cause}")
        say()


@click.command()
@as_json
@click.option("--all", "closed_too", is_flag=True, help="Include cards that have cleared or been dismissed.")
@click.pass_obj
def cards(client: Client, as_json: bool, closed_too: bool) -> None:
    """Show the "Needs you" cards."""
    report = client.status()  # It is read first, so that it has no quote that is newer than the cards'.
    found = client.cards(closed_too)
    note_rows(client.paths, report["agents"], found)
    if as_json:
        say_json(found)
        return
    show_cards(found)
    if report["stale"]:
        say(wording.stale_warning(report) or wording.NOT_RUNNING, "yellow")
    elif not found:
        say(wording.waiting_for_owner(report) or "Nothing needs you.")
