"""A match proves only the ids that it used: those of one event, or of one tool's records."""

import pytest

from inview.workers.engines.facts import Call, Event, Hook, ToolRan
from inview.workers.sight.matching import HookMatcher
from inview.workers.sight.trust import WitnessTrust


@pytest.fixture
def matcher():
    return HookMatcher(WitnessTrust(), exact=True)


def hook(matcher, event, key, tool="Bash"):
    matcher.on_hook(Hook(event=event, name="", call=Call(key, tool, {})), 1, 1, confirm=3, typed=False)


def record(matcher, key, tool="Bash"):
    matcher.on_record(ToolRan(2, Call(key, tool, {})), 2, may_accuse=True)


@pytest.mark.parametrize(("proven", "accuses"), [(Event.TOOL_FAILED, False), (Event.AFTER_TOOL, True)])
def test_a_result_with_an_unknown_id_accuses_only_once_that_events_ids_have_matched(matcher, proven, accuses):
    hook(matcher, Event.BEFORE_TOOL, "one")
    hook(matcher, proven, "one")
    hook(matcher, Event.BEFORE_TOOL, "two")
    hook(matcher, Event.AFTER_TOOL, "other")
    assert bool(matcher.misses) == accuses


@pytest.mark.parametrize(
    ("proven", "hooked", "accuses"), [("Edit", "Bash", 0), ("Bash", "Bash", 1), ("Edit", "Edit", 1)]
)
def test_a_record_with_an_unknown_id_may_be_of_a_hooked_call_until_that_tools_ids_have_matched(
    matcher, proven, hooked, accuses
):
    hook(matcher, Event.BEFORE_TOOL, "one", proven)
    record(matcher, "one", proven)
    hook(matcher, Event.BEFORE_TOOL, "two", hooked)
    record(matcher, "other")
    assert len(matcher.misses) == accuses
