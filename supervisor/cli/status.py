"""`status` and `cards`."""

import click

from ...config.text import count
from ..client.client import NOT_RUNNING, Client, Json
from .common import ago, as_json, clock, say, say_json, say_table, say_wrapped

_COLOURS = {"out_of_sight": "red", "down": "red", "unknown": "yellow"}
STALE = "STALE: the watchdog is not reporting, so nobody is known to be in sight and mail is held."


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


def _needs_the_owner(report: Json) -> bool:
    return bool(
        report["stale"]
        or report["cards"]
        or any(row["sight"] in _COLOURS for row in report["agents"])
        or any(not service["pid"] for service in report["services"])
        or any(reach["error"] for reach in report["notify"])
    )


def show_status(report: Json) -> None:
    if not report["running"]:
        say(NOT_RUNNING)
        return
    if report["stale"]:
        say(f"{STALE} {report['disk'] or ''}".rstrip(), "yellow", bold=True)
    show_cards(report["cards"])
    rows = report["agents"]
    headings = ("AGENT", "SIGHT", "ACTIVITY", "LAST HOOK", "MAIL", "USAGE", "NOTE")
    say_table(headings, [_cells(row) for row in rows], [_COLOURS.get(row["sight"]) for row in rows])
    say()
    say("  ".join(f"{service['name']} {service['pid'] or 'DOWN'}" for service in report["services"]))
    for reach in report["notify"]:
        if reach["error"]:
            waiting = f" News of {count(reach['waiting'], 'card')} waits, and inview keeps trying."
            say(f"Cannot notify {reach['name']}: {reach['error']}.{waiting if reach['waiting'] else ''}", "red")


def _cells(row: Json) -> list[str]:
    usage = row["usage"]
    cost = "" if usage["unpriced"] else f", ${usage['cost']:.2f}"
    notes = [
        row["reason"],
        row["detail"],
        row["mail_wait"] and f"mail waits: {row['mail_wait']}",
        row["outdated"] and "older build, replaced when idle",
    ]
    return [
        row["name"],
        row["sight"],
        row["activity"],
        "-" if row["sight"] == "unwatched" else ago(row["last_hook_at"]),
        ", ".join(f"{number} {state}" for state, number in row["mail"].items() if number) or "-",
        f"{usage['tokens']:,} tokens{cost}" if usage["tokens"] else "-",
        "; ".join(filter(None, notes)),
    ]


def show_cards(cards: list[Json]) -> None:
    for card in cards:
        heading = f"card {card['id']}, {card['kind']}, since {clock(card['opened_at'])}"
        if card["closed_at"]:
            say(f"Cleared at {clock(card['closed_at'])}: {heading}", bold=True)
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
        say(STALE if report["running"] else NOT_RUNNING, "yellow")
    elif not found:
        say("Nothing needs you.")
