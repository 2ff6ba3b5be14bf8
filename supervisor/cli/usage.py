"""`usage`: what the team has spent."""

import time
from collections.abc import Sequence
from datetime import date, timedelta

import click

from ...config.text import listed, one_line
from ...workers.guards.ledger import local_day
from ..client import wording
from ..client.client import Client
from ..client.usage import GROUPINGS, Grouping, SpendSum, from_day, grouped, total
from ..storage.records import SpendRecord
from ..storage.spend import spend
from .options import as_json, since
from .output import say, say_json, say_table

_DAYS_IN_FULL = 7


@click.command()
@since
@click.option("--by", type=click.Choice(GROUPINGS), multiple=True, help="Add up by this alone. It can be repeated.")
@as_json
@click.pass_obj
def usage(client: Client, since: float | None, by: tuple[Grouping, ...], as_json: bool) -> None:
    """Show tokens and cost by day, agent and model, with the team's totals."""
    today, first_day = local_day(time.time()), None if since is None else local_day(since)
    records, fields = from_day(spend(client.paths), first_day or ""), tuple(dict.fromkeys(by)) or GROUPINGS
    spent_today = total(record for record in records if record["day"] == today)
    if as_json:
        rows = [{**dict(zip(fields, key, strict=True)), **sums} for key, sums in grouped(records, fields).items()]
        say_json({"since": first_day, "rows": rows, "total": total(records), "today": spent_today})
        return
    if not records:
        say(f"Nothing has been spent since {first_day} began." if first_day else "Nothing has been spent yet.")
        return
    week_began = (date.fromisoformat(today) - timedelta(_DAYS_IN_FULL - 1)).isoformat()
    _show(records, fields, in_full_from="" if by or first_day else week_began)
    say()
    say(f"Today: {_in_words(spent_today)}.", bold=True)
    say(f"{f'Since {first_day} began' if first_day else 'In all'}: {_in_words(total(records))}.", bold=True)
    if unpriced := sorted({one_line(record["model"] or "") for record in records if record["unpriced_tokens"]}):
        say(f"A + leaves out {listed(unpriced)}. Give a price under `prices` in the config.", "yellow")


def _show(records: list[SpendRecord], fields: Sequence[Grouping], in_full_from: str) -> None:
    """Where the first field has several rows, the team's total for it follows them."""
    blanks = [""] * (len(fields) - 1)
    earlier = [record for record in records if (record["day"] or "") < in_full_from]
    rows = [["earlier", *blanks, *_numbers(total(earlier))]] if earlier else []
    shown = from_day(records, in_full_from)
    parts: dict[str | None, list[list[str]]] = {}
    for key, sums in grouped(shown, fields).items():
        parts.setdefault(key[0], []).append([*(one_line(part or "not recorded", 60) for part in key), *_numbers(sums)])
    for (first,), sums in grouped(shown, fields[:1]).items():
        rows += parts[first]
        if len(parts[first]) > 1:
            rows.append(["", "(total)", *blanks[1:], *_numbers(sums)])
    say_table([*map(str.upper, fields), "TOKENS", "COST"], rows, numbers=(len(fields), len(fields) + 1))


def _numbers(sums: SpendSum) -> tuple[str, str]:
    return f"{sums['tokens']:,}", wording.dollars(sums["cost"], not sums["unpriced_tokens"])


def _in_words(sums: SpendSum) -> str:
    return "{} tokens, {}".format(*_numbers(sums))
