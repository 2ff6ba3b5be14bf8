import copy

import pytest

from . import recording as r
from .mutations import DROPPED, Item, Mutation, all_mutations, altered, mutate

RECORD = {"type": "event_msg", "payload": {"type": "answer", "blocks": [{"type": "text", "n": 1}, {"n": 2}]}}


def test_every_field_gets_every_change_or_is_counted_as_left_out():
    mutations, left_out = all_mutations([r.Line(0, RECORD), r.Hook(0, "stop", {"again": True})])
    names = set(map(str, mutations))
    assert len(names) == len(mutations)
    assert {f"record:event_msg/answer:payload.blocks[text].n:{how}" for how in ("drop", "rename", "retype")} <= names
    assert {"record:event_msg::rename", "record:event_msg/answer::drop", "hook:stop::drop", "hook:all::drop"} <= names
    assert left_out == {"a number that lies": 2, "a flag that lies": 1, "no value of its own": 2}
    assert len([mutation for mutation in mutations if mutation.path]) + sum(left_out.values()) == 8 * 4


@pytest.mark.parametrize(
    ("change", "block"),
    [("drop", {}), ("rename", {"n_v2": 1}), ("retype", {"n": "1"})],
)
def test_a_nested_field_is_changed_in_a_copy(change, block):
    record = copy.deepcopy(RECORD)
    changed, _ = mutate(Mutation("record", (), ("payload", "blocks", Item("text"), "n"), change), record)
    assert changed["payload"]["blocks"] == [{"type": "text"} | block, {"n": 2}]
    assert record == RECORD


def test_a_whole_kind_is_dropped_or_renamed_at_its_own_level():
    assert mutate(Mutation("record", ("event_msg",), (), "drop"), RECORD) is DROPPED
    inner, _ = mutate(Mutation("record", ("event_msg", "answer"), (), "rename"), RECORD)
    assert (inner["type"], inner["payload"]["type"]) == ("event_msg", "answer_v2")
    assert mutate(Mutation("hook", ("stop",), (), "rename"), {}, "stop") == ({}, "stop_v2")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("status", "success", "success_v2"),
        ("call_id", "abc", "v2:cba"),
        ("time", 1_800_000_000_500, 1_800_000_000),
        ("timestamp", "2027-01-02T03:04:05.678Z", "Sat, 02 Jan 2027 03:04:05 GMT"),
        ("file_path", "/a/b", "file:///a/b"),
        ("text", "Some words.", "<text>Some words.</text>"),
        ("input_tokens", 107, 107),
    ],
)
def test_a_value_takes_another_form_and_never_lies(name, old, new):
    assert altered(name, old) == new
