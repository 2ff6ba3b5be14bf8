"""The recordings replay as they ran, and the benchmark catches each kind of fault that is planted in the product."""

import random

import pytest

from inview.workers.engines.fault_guard import GuardedEngine
from inview.workers.guards.folders import FolderLimits
from inview.workers.guards.spend import SpendMeter
from inview.workers.mail.receipts import ReceiptFinder
from inview.workers.mail.runner import DeliveryRunner
from inview.workers.sight.matching import HookMatcher
from inview.workers.sight.trust import WitnessTrust
from support.drivers import all_drivers

from . import command, oracle
from .replay import Replay
from .scenarios import SCENARIOS


def nothing(*_, **__):
    return None


def case(replay, name):
    return next(mutation for mutation in replay.mutations if str(mutation) == name)


@pytest.mark.parametrize("engine", [driver.preset for driver in all_drivers()])
def test_each_recording_replays_as_it_ran(engine, tmp_path):
    replays = {scenario: Replay(engine, scenario, tmp_path) for scenario in SCENARIOS}
    assert not [problem for replay in replays.values() for problem in replay.check_unchanged()]
    assert replays["healthy"].before.mail_delivered == {1, 2}
    assert replays["cap"].before.stopped
    assert not any(replays[scenario].before.outage.by_timer for scenario in ("dying", "dying-idle"))


HARMLESS = "record:assistant:uuid:drop"
PLANTED = {
    "only the timer": ("dying", "record:assistant::rename", (WitnessTrust, "step", nothing)),
    "never flagged": ("dying-idle", HARMLESS, (HookMatcher, "on_miss", nothing)),
    "miscounted": ("healthy", "record:assistant::rename", (WitnessTrust, "step", nothing)),
    "cap was not held": ("cap", "record:assistant:message.usage:rename", (SpendMeter, "on_counting", nothing)),
    "teammate's folder": ("healthy", HARMLESS, (FolderLimits, "objection", nothing)),
    "not delivered": ("healthy", HARMLESS, (DeliveryRunner, "on_offer", nothing)),
    "while its hooks arrive": ("healthy", HARMLESS, (HookMatcher, "_on_before_tool", nothing)),
    "ValidationError": (
        "healthy",
        "record:assistant:message.model:drop",
        (GuardedEngine, "_call", lambda guard, job, work, **_: work()),
    ),
}


@pytest.mark.parametrize("words", PLANTED)
def test_a_planted_fault_fails_a_case_that_otherwise_passes(words, tmp_path, monkeypatch):
    scenario, name, fault = PLANTED[words]
    replay = Replay("claude", scenario, tmp_path)
    assert replay.judge(case(replay, name), shortcut=False)[0].result not in oracle.FAILURES
    monkeypatch.setattr(*fault)
    if words == "ValidationError":  # The follower would catch this as a path that cannot be read.
        monkeypatch.setattr("inview.workers.sight.transcript_follower.ValueError", KeyError, raising=False)
    judgement, _ = replay.judge(case(replay, name), shortcut=False)
    assert judgement.result in oracle.FAILURES
    assert words in judgement.why


def test_mail_that_is_taken_on_trust_fails_when_the_engine_would_drop_the_reply(tmp_path, monkeypatch):
    replay = Replay("claude", "healthy", tmp_path)
    monkeypatch.setattr(GuardedEngine, "context_reply", lambda guard, hook, text, shown=None: {"unknown": text})
    assert not replay.run(None).mail_delivered
    monkeypatch.setattr(ReceiptFinder, "on_line", lambda finder, *_: (1, 2))
    assert "was not given" in oracle.judge(replay.run(None), replay.before).why


@pytest.mark.parametrize("engine", ["codex", "copilot", "gemini"])
def test_the_shortcut_passes_only_cases_whose_whole_replay_is_the_same(engine, tmp_path):
    replay = Replay(engine, "healthy", tmp_path)
    sample = random.Random(1).sample(replay.mutations, 15)
    skipped = [mutation for mutation in sample if replay.judge(mutation)[1] is None]
    assert 0 < len(skipped) < len(sample)
    assert all(replay.run(mutation) == replay.before for mutation in skipped)


def test_the_command_names_a_failure_so_that_it_can_be_run_alone(monkeypatch, capsys):
    name = "claude:healthy:record:assistant:message.content[tool_use].id:drop"
    assert command.run([name])
    assert "1 cases" in capsys.readouterr().out
    monkeypatch.setattr(oracle, "folder_check", lambda *_: "planted")
    monkeypatch.setattr(Replay, "check_unchanged", lambda _: [])
    assert not command.run([name])
    assert f"FAILED: {name}  silent failure: planted" in capsys.readouterr().out
