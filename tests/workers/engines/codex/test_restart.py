"""What Codex is told at a restart."""

import pytest

from inview.config.team import Agent
from inview.workers.engines import codex
from inview.workers.engines.common.options import without_options
from support.codex import rollout_of


def test_only_a_conversation_with_a_file_is_resumed(make, tmp_path):
    day = tmp_path / "codex home/sessions/2027/01/02"
    day.mkdir(parents=True)
    (day / "rollout-2027-01-02T08-00-00-abc.jsonl").touch()
    env = {"CODEX_HOME": str(tmp_path / "codex home")}
    known, unknown = (make(env=env, conversation=name).launch(None) for name in ("abc", "xyz"))
    assert (known.resumed, known.argv[-2:]) == (True, ["resume", "abc"])
    assert (unknown.resumed, unknown.conversation, "resume" in unknown.argv) == (False, None, False)


def own_words(launch):
    """The command line without the program and inview's usual flags."""
    return without_options(launch.argv[2:], ["-c", "--enable"], ["--no-daemon"])


@pytest.mark.parametrize("place", ["args", "in_command"])
@pytest.mark.parametrize(
    "once",
    [
        ["Build it."],
        ["resume", "--last"],
        ["resume", "--all", "--include-non-interactive", "older", "Build it."],
        ["fork", "older"],
        ["--worktree", "Build it."],
        ["Build it.", "-i", "a.png", "b.png"],
        ["--", "--not an option"],
    ],
    ids=" ".join,
)
def test_what_must_act_once_is_left_out_of_a_restart(make, tmp_path, once, place):
    rollout_of(tmp_path / "home", "abc")
    given = ["-m", "mine", "--search", *once]
    assert own_words(make(**{place: given}).launch(None)) == given
    engine = make(**{place: given}, conversation="abc")
    assert own_words(engine.launch(None)) == [*given[:3], "--cd", str(tmp_path.resolve()), "resume", "abc"]
    assert engine.resume_command("abc").endswith(" --search resume abc" if place == "in_command" else ".py resume abc")


def test_a_conversation_with_no_turn_yet_stays_in_its_worktree_and_repeats_no_prompt(make):
    launch = make(("--worktree", "Build it."), conversation="cleared", folder="/worktree").launch(None)
    assert own_words(launch) == ["--cd", "/worktree"]


def test_a_worktree_that_inview_has_not_noted_is_found_in_the_conversation(make, tmp_path):
    (worktree := tmp_path / "worktree").mkdir()
    rollout_of(tmp_path / "home", "abc", {"cwd": str(worktree)})
    assert own_words(make(("--worktree",), conversation="abc").launch(None))[:2] == ["--cd", str(worktree)]


def test_a_wrapper_that_names_something_after_the_engine_stays_whole():
    agent = Agent(name="kelly", command=("sudo", "-u", "codex", "codex", "--oss"), cwd="/")
    assert codex.arguments.GRAMMAR.gathered(agent).args == ("--oss",)
