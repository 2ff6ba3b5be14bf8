"""`status` and `cards`."""

import time

import click

from ...config.text import count
from ..client import wording
from ..client.client import Client
from ..client.status import AgentRow, TeamStatus
from ..storage.records import CardRecord
from .options import as_json
from .output import say, say_json, say_table, say_wrapped

_COLOURS = {"out_of_sight": "red", "down": "red", "unknown": "yellow"}


@click.command()
@as_json
@click.option("--check", is_flag=True, help="Exit with 1 if anything needs you, or the team is not running.")
@click.pass_obj
def status(client: Client, as_json: bool, check: bool) -> None:
    """Show each agent's sight and activity, and what needs you."""
    report = client.status()
    if as_json:
        say_json(report)
    else:
        show_status(report)
    if check and _needs_the_owner(report):
        raise SystemExit(1)


def _needs_the_owner(report: TeamStatus) -> bool:
    return bool(
        report["stale"]
        or report["cards"]
        or any(row["sight"] in _COLOURS for row in report["agents"])
        or any(not service["pid"] for service in report["services"])
        or any(destination["error"] for destination in report["notify"])
    )


def show_status(report: TeamStatus) -> None:
    if not report["running"]:
        say(wording.NOT_RUNNING)
        return
    if warning := wording.stale_warning(report):
        say(warning, "yellow", bold=True)
    show_cards(report["cards"])
    rows = report["agents"]
    headings = ("AGENT", "SIGHT", "ACTIVITY", "LAST HOOK", "MAIL", "USAGE", "NOTE")
    say_table(headings, [_cells(row) for row in rows], [_COLOURS.get(row["sight"]) for row in rows])
    say()
    say("  ".join(f"{service['name']} {service['pid'] or 'DOWN'}" for service in report["services"]))
    for destination in report["notify"]:
        if destination["error"]:
            waiting = f" News of {count(destination['waiting'], 'card')} waits, and inview keeps trying."
            say(wording.cannot_notify(destination) + (waiting if destination["waiting"] else ""), "red")


def _cells(row: AgentRow) -> list[str]:
    usage = row["usage"]
    cost = "" if usage["unpriced"] else f", ${usage['cost']:.2f}"
    return [
        row["name"],
        row["sight"],
        row["activity"],
        wording.last_hook(row, time.time(), " ago"),
        ", ".join(f"{number} {state}" for state, number in row["mail"].items() if number) or "-",
        f"{usage['tokens']:,} tokens{cost}" if usage["tokens"] else "-",
        wording.row_note(row),
    ]


def show_cards(cards: list[CardRecord]) -> None:
    for card in cards:
        heading = f"card {card['id']}, {card['kind']}, since {wording.clock(card['opened_at'])}"
        if card["closed_at"]:
            say(f"Cleared at {wording.clock(card['closed_at'])}: {heading}", bold=True)
        else:
            say(f"Needs you: {heading}", "red", bold=True)
        say_wrapped(card["text"])
        say()


@click.command()
@as_json
@click.option("--all", "closed_too", is_flag=True, help="Include cards that have cleared or been dismissed.")
@click.pass_obj
def cards(client: Client, as_json: bool, closed_too: bool) -> None:
    """Show the "Needs you" cards."""
    found, report = client.cards(closed_too), client.status()
    if as_json:
        say_json(found)
        return
    show_cards(found)
    if report["stale"]:
        say(wording.stale_warning(report) or wording.NOT_RUNNING, "yellow")
    elif not found:
        say("Nothing needs you.")
