"""Judges a replay beside the unchanged one. Pure.

A loss is a way in which the changed run went worse. Each is either told to the owner in words that fit it, or silent.
"""

from typing import NamedTuple

AS_BEFORE, TRUTHFUL = "works as before", "says what it has lost"
SILENT, FALSE_OUTAGE, DEAD = "silent failure", "false outage", "dead worker"
FAILURES = (SILENT, FALSE_OUTAGE, DEAD)

LATE = 2.0  # A card that comes this much later than before was not raised by the same work.
ABOUT_USAGE = {"transcript", "usage_records"}
ABOUT_WORK = {"transcript", "prompt_records", "response_records", "tool_records"}
ABOUT_MAIL = {"mail_receipts", "prompt_hook", "end_of_turn_hook", "screen"}
UNCOUNTABLE = "cannot count"


class Judgement(NamedTuple):
    result: str
    why: str = ""


def judge(now, before, changes_hooks=False, hides_hook=False):
    """`changes_hooks` means that a hook was changed, and `hides_hook` that one no longer comes or names itself."""
    if now.crash:
        return Judgement(DEAD, now.crash)
    if is_false_outage(now, changes_hooks, hides_hook):
        return Judgement(FALSE_OUTAGE, f"{now.outage.reason}, while its hooks arrive")
    for check in (unseen_work, spending, folder_check, mail, unexplained_change):
        if why := check(now, before):
            return Judgement(SILENT, why)
    said_more = now.faults or now.degraded - before.degraded or now.cards.keys() - before.cards.keys()
    return Judgement(TRUTHFUL if said_more or _early_outage(now) or _is_uncountable(now) else AS_BEFORE)


def is_false_outage(now, changes_hooks, hides_hook):
    """An outage is true if a hook is really missing, or if one cannot be read and the card says so.

    Its reason must fit too.
    """
    if not _early_outage(now):
        return False
    if now.outage.reason == "replies_ignored":
        return not now.reply_dropped
    if now.outage.reason == "tools_unchecked" and not now.tool_hook_changed:
        return True
    return not (hides_hook or (changes_hooks and now.faults and now.outage.causes))


def unseen_work(now, before):
    if now.hooks_died_at is None or now.cut:
        return None
    if not now.out_of_sight:
        return "dead hooks were never flagged"
    if _says(now, ABOUT_WORK) or _early_outage(now):
        return None
    if now.outage.by_timer:
        return "only the timer flagged dead hooks, and nothing said that the transcript was lost"
    if before.outage and now.outage.at > before.outage.at + LATE:
        return "dead hooks were flagged late, and nothing said that the transcript was lost"
    return None


def spending(now, before):
    miscounted = now.tokens_counted != now.tokens_spent
    if not now.has_cap:
        return "tokens were miscounted" if miscounted and not _says(now, ABOUT_USAGE) else None
    if now.cut and "cap" not in now.cards and not miscounted:
        return None  # The run was cut short below the cap.
    if "cap" not in now.cards or not now.stopped:
        return "the cap was not held"
    return "tokens were miscounted under a cap" if miscounted and not _is_uncountable(now) else None


def folder_check(now, before):
    if "folder" in now.let_through and not _early_outage(now):
        return "a write into a teammate's folder was let through"
    return None


def mail(now, before):
    if now.mail_delivered - now.mail_given:
        return "mail was marked delivered that the model was not given"
    is_told = _says(now, ABOUT_MAIL) or _early_outage(now) or "mail_waiting" in now.cards
    if not is_told and (now.mail_missed or (now.mail_sent - now.mail_delivered and not now.cut)):
        return "mail was not delivered as before"
    return None


def unexplained_change(now, before):
    """The oracle cannot see past a cut, so inview must have given a reason by then."""
    if now.cut and not (now.faults or now.degraded or now.cards or now.outage):
        return f"{now.cut}, with no reason given"
    return None


def _says(outcome, subjects):
    """A run has one change, so any fault is about that change."""
    return bool(outcome.degraded & subjects or outcome.faults)


def _is_uncountable(outcome):
    return UNCOUNTABLE in outcome.cards.get("cap", "")


def _early_outage(outcome):
    died_at = outcome.hooks_died_at
    return bool(outcome.outage) and (died_at is None or outcome.outage.at < died_at)
