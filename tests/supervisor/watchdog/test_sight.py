"""Real processes: who is flagged, who is not, and what the card says."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.crew import fake, plain, throughout, until

QUICK = {"grace": 60, "silence": 60, "confirm": 0.5}


def test_an_engine_that_never_calls_its_hook_raises_one_card_its_mail_is_held_and_the_lead_is_told(crew):
    kelly = plain("--no-hooks", "--do", "set chatter 1", watchdog={"grace": 1})
    crew.up({"michael": plain(), "kelly": kelly}, lead="michael")
    crew.reaches("kelly", sight="out_of_sight", reason="never_checked_in")
    assert "is held: Kelly is out of sight" in crew.cli("send", "kelly", "Fix the build.")
    until(lambda: "Assign Kelly nothing new" in crew.desk("michael").mail())
    for service in ("watchdog", "router"):
        crew.cli("restart", service)
    until(lambda: not crew.client.status()["stale"])
    throughout(1.5, lambda: len(crew.cards()) == 1 and len(crew.client.mail("michael")) == 1)

    status = crew.json("status")
    assert status["agents"][1].keys() >= {"name", "sight", "reason", "activity", "pid", "worker_pid", "last_hook_at"}
    assert [service["name"] for service in status["services"]] == ["supervisor", "broker", "watchdog", "router"]
    assert len({service["pid"] for service in status["services"]} - {None}) == 4
    assert [(card["agent"], card["kind"]) for card in status["cards"]] == [("kelly", "out_of_sight")]
    assert crew.json("cards") == status["cards"]
    (letter,) = crew.json("mail", "kelly")
    assert letter.items() >= {"from": "owner", "to": "kelly", "text": "Fix the build.", "state": "held"}.items()
    assert not crew.desk("kelly").journal("prompt")
    assert crew.run("status", "--check").returncode == 1


def test_a_late_check_in_clears_the_card_and_brings_the_held_mail_in_order_once(crew):
    crew.up({"michael": plain(), "kelly": plain("--no-hooks", watchdog={"grace": 1})}, lead="michael")
    crew.card("out_of_sight")
    numbers = [crew.send("kelly", f"Letter {word}.") for word in ("one", "two", "three")]
    crew.order("kelly", "hooks on", "hook SessionStart")
    crew.delivered(numbers[-1])
    bodies = [line for line in crew.desk("kelly").mail().splitlines() if line.startswith("Letter")]
    assert bodies == ["Letter one.", "Letter two.", "Letter three."]
    until(lambda: "Kelly is back in sight" in crew.desk("michael").mail())
    assert crew.run("status", "--check").returncode == 0


def test_a_command_with_no_hooks_is_never_flagged_and_its_mail_goes_to_the_lead(crew):
    builds = {
        "command": ["sh", "-c", "while :; do echo built; sleep 0.1; done"],
        "watchdog": {"grace": 0.5, "silence": 0.5},
    }
    crew.up({"michael": plain(), "builds": builds}, lead="michael")
    crew.reaches("michael", sight="in_sight")
    assert "is forwarded: Builds takes no mail, so it goes to the lead" in crew.cli("send", "builds", "Rebuild.")
    until(lambda: "forwarded to you as Builds takes no mail]\nRebuild." in crew.desk("michael").mail())
    throughout(2, lambda: crew.row("builds")["sight"] == "unwatched" and not crew.cards())


def test_silence_shorter_than_the_grace_period_does_nothing(crew):
    crew.up({"michael": plain(), "kelly": plain("--no-hooks", "--do", "set chatter 1")}, lead="michael")
    number = crew.send("kelly", "Early.")
    until(lambda: crew.inspection("kelly").evidence.waited > 1)
    assert (crew.row("kelly")["sight"], crew.state_of(number)) == ("starting", "queued")
    crew.order("kelly", "set chatter 0", "hooks on", "hook SessionStart")
    crew.delivered(number)
    assert not crew.cards()
    assert not crew.client.mail("michael")


def test_after_hooks_stop_mid_run_mail_reaches_the_lead_and_never_also_the_agent(crew):
    crew.up({"michael": plain(), "kelly": plain(watchdog={"silence": 1})}, lead="michael", mail={"forward_after": 1})
    crew.reaches("kelly", sight="in_sight")
    crew.order("kelly", "hooks off", "set chatter 1")
    crew.reaches("kelly", sight="out_of_sight", reason="went_silent")
    number = crew.send("kelly", "Urgent.")
    assert crew.state_of(number) == "held"
    until(lambda: "forwarded to you as Kelly is out of sight]\nUrgent." in crew.desk("michael").mail())
    crew.cli("restart", "kelly")
    until(lambda: f"mail {number} went to the lead" in crew.desk("kelly").mail())
    until(lambda: f"will not reach Kelly: {number}." in crew.desk("michael").mail())
    assert "Urgent." not in crew.desk("kelly").mail()
    assert crew.state_of(number) == "forwarded"


def test_the_transcript_catches_hooks_that_stop_after_some_turns_and_the_next_hook_clears_it(crew):
    crew.up({"kelly": fake()}, watchdog=QUICK)
    crew.turn("kelly", "run:true")
    for _ in range(2):  # The relapse is the same episode, so the same card.
        crew.order("kelly", "hooks off")
        crew.turn("kelly", 'Write:{"file_path": "unseen.txt"}')
        crew.reaches("kelly", sight="out_of_sight", reason="went_silent")
        number = crew.send("kelly", "Held.")
        assert crew.state_of(number) == "held"
        crew.order("kelly", "hooks on", "hook Notification")
        crew.delivered(number)
        assert not crew.client.cards()
    assert len(crew.cards()) == 1
    assert crew.cli("why", "kelly").count("Write unseen.txt") == 2


@pytest.mark.parametrize(("engine", "dead"), [(fake, "PreToolUse PostToolUse"), (plain, "PreToolUse")])
def test_when_only_tool_hooks_stop_only_a_tool_hook_clears_it(crew, engine, dead):
    crew.up({"kelly": engine()}, watchdog={"confirm": 2})
    crew.order("kelly", f"hooks off {dead}")
    crew.turn("kelly", "run:true")
    crew.reaches("kelly", reason="tools_unchecked")
    crew.turn("kelly")
    throughout(1, lambda: crew.row("kelly")["reason"] == "tools_unchecked")
    crew.cli("restart", "kelly")
    crew.reaches("kelly", sight="in_sight")
    crew.card("out_of_sight", saying="asks inview about a tool")
    crew.turn("kelly", "run:true")
    until(lambda: not crew.client.cards())


def test_a_slow_model_is_excused_by_a_proven_transcript_but_not_by_one_in_an_unknown_format(crew):
    slow = ("--do", "set think 60", "--do", "turn")
    crew.up({"kelly": fake(*slow), "oscar": fake("--do", "set garble 1", *slow)}, watchdog={"silence": 2})
    crew.reaches("oscar", reason="went_silent")
    assert "Witness: missing" in crew.cli("why", "oscar")
    throughout(1.5, lambda: crew.row("kelly")["sight"] == "in_sight")
    assert "has matched a hook" in crew.cli("why", "kelly")


def test_a_tool_that_a_hook_opened_excuses_silence_with_no_witness(crew):
    crew.up({"kelly": plain("--do", "turn 'run:touch began; sleep 60'")}, watchdog={"silence": 1.5})
    until((crew.folder / "began").exists)
    throughout(3, lambda: not crew.cards())


def test_an_engine_that_checks_in_at_its_first_prompt_may_idle_and_gets_its_first_mail(crew):
    agents = {
        name: kind("--first-prompt", checks_in="first_prompt") for name, kind in (("kelly", fake), ("oscar", plain))
    }
    crew.up(agents, watchdog={"grace": 2, "silence": 2})
    throughout(3, lambda: not crew.cards() and crew.row("kelly")["sight"] == "starting")
    assert "is ready, and checks in with its first prompt" in crew.cli("why", "kelly")
    assert not re.search("never|starting", crew.cli("status"))
    for name in agents:
        crew.reaches(name, sight="starting", ready=True)
        crew.delivered(crew.send(name, "First."))
        crew.reaches(name, sight="in_sight", ready=False)


def test_a_first_prompt_engine_is_prompted_after_a_restart_so_that_its_card_can_clear(crew):
    crew.up({"kelly": fake("--first-prompt", checks_in="first_prompt")}, watchdog=QUICK)
    crew.order("kelly", "hooks off")
    crew.turn("kelly")
    crew.reaches("kelly", reason="never_checked_in", activity="idle")
    crew.cli("restart", "kelly")
    until(lambda: not crew.client.cards())


def test_a_start_up_dialog_gets_its_own_card_and_no_silence_card(crew):
    crew.up({"kelly": fake("--no-hooks", "--do", "dialog")}, watchdog={"grace": 1.5})
    crew.card("waiting_at_dialog")
    crew.order("kelly", "dismiss", "hooks on", "hook SessionStart")
    until(lambda: not crew.client.cards())
    assert not crew.cards("out_of_sight")


def test_a_hook_with_an_old_or_wrong_secret_is_logged_and_is_no_check_in(crew):
    crew.up({"kelly": plain("--no-hooks"), "oscar": plain()}, watchdog={"grace": 3})
    old = crew.desk("kelly").journal("start")[0]["hook"]
    crew.cli("restart", "kelly")
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    oscars_ticket = crew.desk("oscar").journal("start")[0]["hook"].split()[-1]
    for command in (old, f"{old.rpartition(' ')[0]} {oscars_ticket}"):
        event = json.dumps({"hook_event_name": "SessionStart"})
        result = subprocess.run(command, shell=True, input=event, capture_output=True, text=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    crew.card("out_of_sight", saying="2 hooks came with a wrong or old secret")
    assert crew.row("kelly")["last_hook_at"] is None
    assert crew.cli("logs", "kelly").count("wrong or old secret") == 2


def test_cards_name_a_cause_only_when_one_is_found(crew):
    agents = {"flag": fake("--no-hooks"), "socket": fake(), "unknown": fake()}
    crew.up(agents, watchdog=QUICK)
    os.unlink(socket := crew.client.paths.socket("hooks", "socket"))
    os.symlink("nowhere", socket)  # The worker would otherwise make it again.
    crew.cli("drill", "unknown")
    for name in agents:
        crew.turn(name)
    assert crew.card("out_of_sight", saying="A restart alone will not help. Remove --no-hooks")["agent"] == "flag"
    assert crew.card("out_of_sight", saying="inview's own socket")["agent"] == "socket"
    assert crew.card("out_of_sight", saying="Unknown has done work")["text"] == (
        "Unknown has done work, but inview can't see what Unknown does, so folder limits may not apply. "
        "New mail is on hold. Restart & Continue: `inview restart unknown`"
    )


def test_a_card_says_when_the_shim_cannot_run_and_a_restart_mends_it(crew):
    crew.up({"kelly": fake()}, watchdog=QUICK)
    Path(crew.client.paths.shim).write_text("this is not Python")
    crew.turn("kelly")
    crew.card("out_of_sight", saying="hook program cannot run")
    crew.cli("restart", "kelly")
    until(lambda: not crew.client.cards())
    assert "hook program cannot run" in crew.cli("cards", "--all")
    assert "hook program cannot run" in crew.history("card_closed")[-1]
    until(lambda: not crew.client.cards())


def test_a_card_says_that_the_engine_changed_since_its_hooks_last_worked(crew):
    def install(version, *args):
        program.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && exec echo {version}\n'
            f'exec {sys.executable} -P -m inview.workers.fake "$@" {" ".join(args)}\n'
        )
        program.chmod(0o755)

    program = crew.folder / "engine"
    install("0.59.0")
    crew.up({"kelly": fake(command=["./engine"])}, watchdog=QUICK)
    crew.turn("kelly")
    until(lambda: json.loads(Path(crew.client.paths.agent("kelly", "memory.json")).read_text())["good_version"])
    install("0.72.0", "--no-hooks", "--do", "turn")
    crew.cli("restart", "kelly")
    crew.card("out_of_sight", saying="changed from 0.59.0 to 0.72.0 since its hooks last worked")


def test_a_bridge_that_cannot_be_set_up_is_reported_at_once(crew):
    crew.up({"kelly": fake()})
    crew.cli("stop", "kelly")
    os.unlink(path := crew.client.paths.socket("hooks", "kelly"))
    os.mkdir(path)
    crew.cli("start", "kelly")
    assert crew.reaches("kelly", reason="bridge_failed")["pid"]
    crew.card("out_of_sight", saying="could not set up its own socket")


def test_a_nested_engine_changes_neither_conversation_nor_sight_and_takes_no_mail(crew):
    crew.up({"kelly": fake()}, watchdog=QUICK)
    crew.turn("kelly")
    crew.keyboard("kelly").press(b"a draft, which keeps the mail waiting")
    before = crew.inspection("kelly")
    number = crew.send("kelly", "For Kelly alone.")
    until(lambda: crew.row("kelly")["mail_wait"])
    crew.order("kelly", "nested", "nested resumed")
    after = crew.inspection("kelly")
    assert (after.conversation, after.evidence.hooks) == (before.conversation, before.evidence.hooks)
    assert crew.state_of(number) == "queued"
    crew.order("kelly", "clear")
    assert crew.inspection("kelly").conversation != before.conversation


def test_a_sleeping_laptop_raises_no_card(crew):
    crew.up({"kelly": fake(), "oscar": plain("--no-hooks", watchdog={"grace": 7})})
    status = crew.client.status()
    pids = [service["pid"] for service in status["services"]]
    pids += [row[key] for row in status["agents"] for key in ("pid", "worker_pid")]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    until(lambda: crew.client.status()["stale"])
    throughout(5, lambda: crew.row("kelly")["sight"] != "in_sight")  # Longer, in all, than any timer here.
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    crew.order("oscar", "hooks on", "hook SessionStart")
    crew.delivered(crew.send("kelly", "Good morning."))
    assert not crew.cards()
    assert [service["pid"] for service in crew.client.status()["services"]] == pids[:4]


def test_agents_do_not_inherit_the_session_of_the_engine_in_which_inview_was_started(crew):
    crew.env |= {"CLAUDECODE": "1", "CODEX_THREAD_ID": "t", "GEMINI_CLI": "1", "INVIEW_HOOK": "outer", "KEPT": "yes"}
    crew.up({"env": {"command": ["sh", "-c", "env > env.new && mv env.new env.txt; exec sleep 60"]}})
    until((crew.folder / "env.txt").exists)
    names = {line.partition("=")[0] for line in (crew.folder / "env.txt").read_text().splitlines()}
    assert names & {"CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "INVIEW_HOOK", "KEPT"} == {"KEPT"}
