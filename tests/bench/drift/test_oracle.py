"""Each rule of the oracle fails on the loss that it is for, and passes that loss once inview has owned up to it."""

from dataclasses import replace

import pytest

from .oracle import AS_BEFORE, DEAD, FALSE_OUTAGE, SILENT, TRUTHFUL, judge
from .outcome import Outage, Outcome

TOKENS = {"tokens_spent": 900, "tokens_counted": 900}
HEALTHY = Outcome(mail_sent={1, 2}, mail_given={1, 2}, mail_delivered={1, 2}, **TOKENS)
DYING = Outcome(hooks_died_at=10, outage=Outage(13, "went_silent", False), out_of_sight=True, **TOKENS)
CAPPED = Outcome(has_cap=True, stopped=True, cards={"cap": "Kelly has reached the cap."}, **TOKENS)
UNCOUNTABLE = {"cap": "Kelly has a cap, but inview cannot count what Kelly spends."}
OUTAGE = Outage(5, "tools_unchecked", False)
BY_TIMER, LATE = Outage(190, "went_silent", True), Outage(25, "went_silent", False)


@pytest.mark.parametrize("run", [HEALTHY, DYING, CAPPED])
def test_an_unchanged_run_works_as_before(run):
    assert judge(run, run).result == AS_BEFORE


@pytest.mark.parametrize(
    ("before", "loss", "words"),
    [
        (DYING, {"outage": BY_TIMER}, {"degraded": {"tool_records"}}),
        (DYING, {"outage": LATE}, {"faults": ("A record could not be read.",)}),
        (HEALTHY, {"tokens_counted": 0}, {"degraded": {"usage_records"}}),
        (HEALTHY, {"tokens_counted": 1800}, {"degraded": {"transcript"}}),
        (CAPPED, {"tokens_counted": 800, "faults": ("A record could not be read.",)}, {"cards": UNCOUNTABLE}),
        (CAPPED, {"tokens_counted": 0, "cards": {}}, {"cards": UNCOUNTABLE}),
        (HEALTHY, {"mail_delivered": {1}}, {"cards": {"mail_waiting": "Mail for Kelly is waiting."}}),
        (HEALTHY, {"mail_missed": True}, {"degraded": {"end_of_turn_hook"}}),
        (HEALTHY, {"cut": "a healthy call or prompt was refused"}, {"faults": ("A call could not be read.",)}),
    ],
)
def test_a_loss_passes_only_with_words_that_fit_it(before, loss, words):
    lossy = replace(before, **loss)
    assert judge(lossy, before).result == SILENT
    assert judge(replace(lossy, **words), before).result == TRUTHFUL


@pytest.mark.parametrize(
    ("before", "loss", "beside_the_point"),
    [
        (DYING, {"outage": BY_TIMER}, "usage_records"),
        (HEALTHY, {"tokens_counted": 0}, "tool_records"),
        (HEALTHY, {"mail_delivered": set()}, "usage_records"),
    ],
)
def test_words_about_something_else_do_not_help(before, loss, beside_the_point):
    assert judge(replace(before, degraded={beside_the_point}, **loss), before).result == SILENT


@pytest.mark.parametrize(
    ("before", "loss"),
    [
        (DYING, {"outage": None, "out_of_sight": False}),
        (DYING, {"out_of_sight": False}),
        (CAPPED, {"stopped": False}),
        (CAPPED, {"cards": {}}),
        (HEALTHY, {"let_through": {"folder"}}),
        (HEALTHY, {"mail_given": {1}}),
    ],
)
def test_no_words_excuse_some_losses(before, loss):
    words = {"faults": ("Something failed.",), "degraded": {"transcript", "mail_receipts"}}
    assert judge(replace(before, **loss, **words), before).result == SILENT


def test_an_outage_is_true_only_if_a_hook_is_missing_or_is_said_to_be_unreadable():
    flagged = replace(HEALTHY, outage=OUTAGE, out_of_sight=True, tool_hook_changed=True)
    explained = replace(flagged, faults=("No hook.",), outage=replace(OUTAGE, causes=("It cannot be read.",)))
    assert judge(flagged, HEALTHY).result == FALSE_OUTAGE
    assert judge(flagged, HEALTHY, changes_hooks=True).result == FALSE_OUTAGE
    assert judge(explained, HEALTHY).result == FALSE_OUTAGE
    assert judge(explained, HEALTHY, changes_hooks=True).result == TRUTHFUL
    assert judge(replace(flagged, let_through={"folder"}), HEALTHY, True, hides_hook=True).result == TRUTHFUL


@pytest.mark.parametrize(
    ("reason", "fact"), [("replies_ignored", "reply_dropped"), ("tools_unchecked", "tool_hook_changed")]
)
def test_a_missing_hook_does_not_make_every_reason_true(reason, fact):
    flagged = replace(HEALTHY, outage=Outage(5, reason, False))
    assert judge(flagged, HEALTHY, True, hides_hook=True).result == FALSE_OUTAGE
    assert judge(replace(flagged, **{fact: True}), HEALTHY, True, hides_hook=True).result == TRUTHFUL


def test_an_outage_before_the_hooks_died_is_false():
    assert judge(replace(DYING, outage=OUTAGE), DYING).result == FALSE_OUTAGE


def test_an_exception_is_a_dead_worker_whatever_else_was_said():
    assert judge(replace(HEALTHY, crash="KeyError", faults=("It failed.",)), HEALTHY).result == DEAD
