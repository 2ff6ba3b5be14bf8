"""Counting tokens and cost."""

from inview.config.team import Price
from inview.workers.engines.facts import Spent
from inview.workers.guards import spend
from inview.workers.guards.totals import UsageTotals


def test_each_response_is_counted_once_however_often_it_is_read():
    totals, prices = UsageTotals(since=10), {"m": Price(input=1e6, output=2e6, cache_read=0)}
    records = [Spent(number, str(number), "m", 1, 1, 1, 1) for number in range(500)]
    for record in records + records:
        spend.count(totals, record, prices)
    spend.count(totals, Spent(499, "499", "m", 1, 5, 1, 1), prices)
    assert (totals.usage.tokens, totals.usage.cost) == (490 * 4 + 4, 490 * 4 + 8)
