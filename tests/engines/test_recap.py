"""Every real engine: `recap` agrees exactly with what the mock sent."""

import subprocess
from pathlib import Path

import pytest

from inview.workers.mock import server
from inview.workers.mock.script import Answer, Tokens, use
from support.crew import fake, until
from support.drivers import all_drivers, codex

ON_EVERY_COMMIT = ("claude", "codex", "gemini")
# Gemini CLI has no fork, and Qwen Code refuses its `/branch` here, taking itself to be in a turn.
FORKS = {"claude": "/branch", "codex": "/fork", "copilot": "/fork", "opencode": "/fork"}


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout.strip()


class Script:
    """Gives an agent work, and keeps what its recap must then say."""

    def __init__(self, actor):
        self.actor, self.crew = actor, actor.crew
        self.talk, self.commands = [], []

    def shell(self, command, outcome="ok", exit_code=None):
        self.expect(command, outcome, exit_code)
        return self.actor.shell(command)

    def expect(self, command, outcome="ok", exit_code=None, subagent=False):
        given = self.actor.driver.shell(command)[1]
        self.commands.append((given["command"] if isinstance(given, dict) else command, outcome, exit_code, subagent))

    def turn(self, *steps, by_mail=False, more=""):
        answer = Answer(f"{more}Answer {len(self.talk)}.")
        if by_mail:
            self.crew.delivered(self.crew.send(self.actor.name, prompt := self.actor.cue(*steps, answer)))
        else:
            prompt = self.actor.begin(*steps, answer)
        self.talk += [("owner", prompt), ("answer", answer.text)]
        self.await_answer()

    def await_answer(self):
        until(lambda: self.actor.shows(self.talk[-1][1][-15:]))
        until(lambda: self.talk[-1][1] in [answer["text"] for answer in self.recap()["answers"]])
        self.actor.reaches(activity="idle")

    def recap(self):
        return self.crew.recap(self.actor.name)

    def check(self):
        recap = self.crew.json("recap", self.actor.name)
        talk = sorted(recap["prompts"] + recap["answers"], key=lambda entry: entry["at"])
        assert [(entry.get("from", "answer"), entry["text"]) for entry in talk] == self.talk
        assert [
            (ran["command"], ran["outcome"], ran["exit_code"], ran["subagent"]) for ran in recap["commands"]
        ] == self.commands
        assert recap["gaps"] == []
        return recap


@pytest.mark.parametrize(
    "driver",
    [pytest.param(one, marks=() if one.preset in ON_EVERY_COMMIT else pytest.mark.thorough) for one in all_drivers()],
    ids=lambda driver: driver.preset,
)
def test_recap_agrees_with_the_mock_across_a_restart_and_clear(stage, crew, driver):
    kelly = stage.cast()
    git(kelly.folder, "init", "-q")
    for setting in (("user.name", "Owner"), ("user.email", "owner@example.com")):
        git(kelly.folder, "config", *setting)
    stage.up({"ann": fake(folder="ann")})
    script = Script(kelly)
    script.turn(
        kelly.write(kelly.folder / "a.txt"),
        kelly.write(crew.folder / "ann/refused.txt"),
        kelly.write(kelly.folder / "a.txt/failed.txt"),
        Answer("This is no answer, as a call follows.", calls=script.shell("echo oops; exit 3", "failed", 3).calls),
        script.shell("git add a.txt && git commit -m 'Add a'"),
    )
    git(kelly.folder, "commit", "--allow-empty", "-m", "A teammate's")
    crew.cli("restart", "kelly")
    script.turn(script.shell("git commit -q --allow-empty -m 'Say nothing'"), by_mail=True)
    kelly.type(driver.clear)
    until(lambda: script.talk[-1][1] not in kelly.screen)
    script.turn(kelly.write(kelly.folder / "b.txt"), script.shell("echo cleared"))
    crew.cli("down")

    recap = script.check()
    assert [file["path"] for file in recap["files"]] == [str(kelly.folder / name) for name in ("a.txt", "b.txt")]
    made = [line for line in git(kelly.folder, "log", "--reverse", "--format=%h %s").splitlines() if "team" not in line]
    assert [f"{commit['hash']} {commit['subject']}" for commit in recap["commits"]] == made
    assert [prompt["mail"] for prompt in recap["prompts"]] == [None, 1, None]
    assert (recap["unseen"], recap["out_of_sight"]) == ([], [])


@pytest.mark.thorough
def test_recap_has_nothing_twice_after_compaction_a_fork_and_a_fresh_start(stage, crew, driver, monkeypatch):
    # Some engines keep a history that, by the model's count, is shorter than what would replace it.
    monkeypatch.setattr(server, "Tokens", lambda given, *more, **rest: Tokens(given + 20_000, *more, **rest))
    kelly = stage.cast()
    stage.up()
    script = Script(kelly)
    for number in range(3):
        script.turn(script.shell(f"echo {number}"), more="".join(f"{word} " for word in range(1500)))
    kelly.type(driver.compact)
    script.turn(script.shell("echo compacted"))
    assert "Answer 0." not in str(kelly.model.requests[-1].body), "nothing was compacted"
    if fork := FORKS.get(driver.preset):
        before = crew.inspection("kelly").conversation
        kelly.type(fork)
        if driver.preset == "opencode":  # It asks how much to take along.
            kelly.press_until(b"\r", lambda: crew.inspection("kelly").conversation != before)
        elif driver.preset == "copilot":  # It drops a prompt until this, and opens the fork only at one.
            until(lambda: kelly.screen.partition("Forked from")[2].count("MCP Servers reloaded") == 2)
        else:
            until(lambda: crew.inspection("kelly").conversation != before)
        script.turn(script.shell("echo forked"))
        assert crew.inspection("kelly").conversation != before
    script.check()
    crew.cli("restart", "kelly", "--fresh")
    script.turn(script.shell("echo fresh"), by_mail=True)
    script.check()


@pytest.mark.thorough
def test_recap_has_mail_at_a_turns_end_a_subagents_work_and_what_was_done_unseen(stage, crew, driver):
    kelly = stage.cast()
    stage.up()
    script, gate = Script(kelly), kelly.gate()
    cue = kelly.begin(Answer("Before the mail.", after=gate), Answer("After the mail."))
    crew.send("kelly", "Some <mail> & more")
    gate.set()
    script.talk += [("owner", cue), ("answer", "Before the mail."), ("owner", "Some <mail> & more")]
    script.talk += [("answer", "After the mail.")]
    script.await_answer()
    crew.cli("drill", "kelly")
    script.turn(script.shell("echo unseen"))
    crew.card("out_of_sight")
    recap = script.check()
    assert ["echo unseen" in call["what"] for call in recap["unseen"]] == [True]
    assert (recap["commands"][0]["unseen"], len(recap["out_of_sight"])) == (True, 1)

    crew.cli("restart", "kelly")
    cue = kelly.begin(*driver.subagent(kelly.model, "echo errand"))
    script.expect("echo errand", subagent=True)
    until(lambda: [ran["outcome"] for ran in script.recap()["commands"]] == ["ok", "ok"])
    recap = script.recap()
    assert [(ran["command"], ran["subagent"], ran["unseen"]) for ran in recap["commands"]][1:] == [
        (script.commands[1][0], True, False)
    ]
    assert [prompt["text"] for prompt in recap["prompts"] if prompt["from"] == "owner"][3:] == [cue]


@pytest.mark.thorough
def test_recap_marks_what_was_denied_or_cut_short(stage, crew, driver):
    kelly = stage.cast()
    stage.up()
    script = Script(kelly)
    kelly.begin(script.shell("touch begun; exec sleep 600", "unfinished"))
    until((kelly.folder / "begun").exists)
    crew.cli("kill", "kelly")
    until(lambda: kelly.model.saw("carry on where you left off"))
    kelly.reaches(sight="in_sight", activity="idle")
    gate = kelly.gate()
    kelly.begin(Answer(calls=script.shell("echo capped", "denied").calls, after=gate))
    crew.config["caps"] = {"tokens": 1}
    crew.save()
    crew.cli("reload")
    crew.card("cap")
    gate.set()
    until(lambda: [ran["outcome"] for ran in script.recap()["commands"]][1:] == ["denied"])
    recap = script.recap()
    assert [ran["command"] for ran in recap["commands"]] == [command for command, *_ in script.commands]
    assert recap["commands"][0]["outcome"] in ("unfinished", "failed")
    assert [prompt["from"] for prompt in recap["prompts"]] == ["owner", "inview", "owner"]


@pytest.mark.thorough
def test_recap_follows_a_renamed_project_and_leaves_out_the_owners_own_turns(stage, crew, driver):
    kelly = stage.cast()
    driver.trust_repository(kelly.place, crew.folder.parent)
    stage.up()
    script = Script(kelly)
    script.turn(kelly.write(kelly.folder / "a.txt"), script.shell("echo before"))
    conversation = crew.inspection("kelly").conversation
    crew.cli("down")
    env = {"PATH": crew.env["PATH"], **kelly.config["env"]}
    alone = driver.continue_alone(conversation, "The owner's own.")
    subprocess.run(alone, env=env, cwd=kelly.folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=90)
    assert kelly.model.saw("The owner's own.")
    crew.rename()
    assert [file["path"] for file in script.check()["files"]] == [str(crew.folder / "kelly/a.txt")]
    for trust in filter(
        Path.exists, (kelly.place.home / ".claude/.claude.json", kelly.place.home / ".codex/config.toml")
    ):
        trust.write_text(trust.read_text().replace(str(kelly.folder), str(crew.folder / "kelly")))
    stage.up()
    script.turn(script.shell("echo after"), by_mail=True)
    script.check()


@pytest.mark.thorough
@pytest.mark.parametrize("driver", [codex.DRIVER], ids=["codex"])
def test_a_command_that_ends_after_its_call_has_returned_is_shown_once(stage, crew, driver):
    kelly = stage.cast()
    stage.up()
    leave_open = use("exec_command", {"cmd": "sh", "tty": True, "yield_time_ms": 250})
    kelly.turn(leave_open, leave_open, codex.type_into_the_open_shell)
    until(lambda: [ran["outcome"] for ran in crew.recap("kelly")["commands"]] == ["background", "ok"])
