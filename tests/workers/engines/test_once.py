"""What must act only once is taken out of a command line, and nothing else is."""

import pytest

from inview.config.team import Agent
from inview.workers.engines import all_engines
from inview.workers.engines.common.once import Grammar, anchored

GRAMMAR = Grammar("tool", flags=("--fork", "--yes"), lists=("--add", "--image"))


@pytest.mark.parametrize(
    ("given", "prompt", "left"),
    [
        ("tool | --worktree name --model m", False, "tool | --model m"),
        ("tool | --worktree=name go", False, "tool | go"),
        ("tool | --add a --fork go", False, "tool | go --add a"),
        ("tool | go --yes on --model m more --add a b --image c d -- -x", True, "tool | --yes --model m --add a b"),
        ("tool -w name go | --yes", True, "tool | --yes"),
        ("tool --model | m go", True, "tool | --model m"),
        ("box -w /x -- /bin/tool.js -w | ", True, "box -w /x -- /bin/tool.js | "),
        ("sudo -u tool tool go | ", True, "sudo -u tool tool | "),
        ("env DIR=/x/tool tool go | ", True, "env DIR=/x/tool tool | "),
        ("npx @maker/tool@1.2 go | ", True, "npx @maker/tool@1.2 | "),
        ("box -w /x wrapper --worktree | go", True, "box -w /x wrapper | "),
    ],
)
def test_options_and_prompts_go_from_both_command_and_args(given, prompt, left):
    command, args = (tuple(half.split()) for half in given.split("|"))
    agent = Agent(name="kelly", command=command, args=args, cwd="/")
    agent = GRAMMAR.without(agent, ("--worktree", "-w", "--fork", "--image"), prompt)
    assert f"{' '.join(agent.command)} | {' '.join(agent.args)}" == left


def test_only_a_commands_own_files_are_anchored(tmp_path):
    for name in ("wrap", "run.js", "node"):
        (tmp_path / name).touch()
    expected = [f"{tmp_path}/wrap", "node", f"{tmp_path}/run.js", "a/b"]
    assert anchored(["./wrap", "node", "run.js", "a/b"], str(tmp_path)) == expected


@pytest.mark.parametrize(
    ("engine", "given", "left"),
    [
        ("claude", "--continue --model m go", "--model m go"),
        ("codex", "-m m resume --last", "-m m"),
        ("codex", "fork older --search", "--search"),
        ("codex", "-p resume go", "-p resume go"),
        ("copilot", "--resume older --model m", "--model m"),
        ("gemini", "--resume latest -y", "-y"),
        ("opencode", "--continue --fork --prompt go", "--prompt go"),
        ("opencode", "pr 12", ""),
        ("qwen", "-c -y", "-y"),
    ],
)
def test_a_fresh_start_leaves_out_only_what_chooses_a_conversation(engine, given, left):
    agent = Agent(name="kelly", command=(engine,), args=tuple(given.split()), cwd="/")
    assert " ".join(all_engines()[engine].launcher_type.afresh(agent).args) == left
