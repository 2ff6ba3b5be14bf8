"""A conversation goes on in the folder where it was working, and the owner is told when it cannot."""

import psutil
import pytest

from inview.workers.launch.working_folder import WorkingFolder, trouble_with
from inview.workers.state.saved import SavedStateFile
from support.crew import fake, until


def test_a_restart_goes_on_in_the_same_folder_and_tells_of_a_lost_folder_or_conversation(crew):
    def restart(*options):
        starts = len(crew.desk("kelly").journal("start"))
        crew.cli("restart", "kelly", *options)
        return psutil.Process(until(lambda: crew.desk("kelly").journal("start")[starts:])[0]["pid"]).cwd()

    def enter():
        crew.order("kelly", f"enter {tree}")
        crew.turn("kelly")
        until(lambda: SavedStateFile(crew.client.paths, "kelly").load().folder)

    def lose_conversation():
        conversation = crew.inspection("kelly").conversation
        (crew.state / f"agents/kelly/engine/{conversation}.jsonl").unlink()
        return conversation

    (tree := crew.folder / "tree").mkdir()
    crew.up({"kelly": fake(folder="kelly")})
    enter()
    assert restart() == str(tree)
    assert restart("--fresh") == str(crew.folder / "kelly")
    assert not crew.cards()

    enter()
    tree.rmdir()
    conversation = lose_conversation()
    assert restart() == str(crew.folder / "kelly")
    first = crew.card("incomplete_restart", f"working in {tree}, which is gone")
    assert f"a new conversation in place of {conversation}" in first["text"]
    assert (crew.row("kelly")["degraded"], len(crew.cards())) == ([], 1)

    crew.cli("dismiss", str(first["id"]))
    crew.turn("kelly")
    lose_conversation()
    restart()
    second = crew.card("incomplete_restart", "a new conversation")
    assert (second["id"] != first["id"], str(tree) in second["text"]) == (True, False)
    crew.turn("kelly")
    restart()
    until(lambda: not crew.client.cards())
    assert len(crew.cards()) == 2


@pytest.mark.parametrize(
    ("last", "existing", "found"),
    [
        ("old/tree", ["new/tree"], "new/tree"),
        ("elsewhere/trees/one", ["elsewhere/trees/one"], "elsewhere/trees/one"),
        ("old/tree", ["old/tree", "new/tree"], "new/tree"),
        ("old/tree", ["old/tree"], None),
        ("elsewhere", ["old", "elsewhere"], None),
    ],
)
def test_the_folder_follows_a_renamed_project_but_is_not_shared_with_a_copy(tmp_path, last, existing, found):
    for folder in ("new", *existing):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    saved = WorkingFolder(str(tmp_path / last), str(tmp_path / "old"))
    assert saved.find(str(tmp_path / "new")) == (found and str(tmp_path / found))


def test_a_worktree_that_a_move_has_cut_off_is_named_with_its_remedy(tmp_path):
    saved = WorkingFolder(str(tmp_path), "/project")
    (tmp_path / ".git").write_text(f"gitdir: {tmp_path}/link\n")
    assert f"git -C /project worktree repair {tmp_path}" in trouble_with(saved, saved.path, "/project")
    (tmp_path / "link").mkdir()
    assert trouble_with(saved, saved.path, "/project") is None


def test_an_adopted_conversation_is_owed_the_first_prompt_until_it_has_had_one(crew):
    def saved():
        return SavedStateFile(crew.client.paths, "kelly").load()

    crew.up({"kelly": fake(folder="kelly", resume="mistyped")})
    crew.card("incomplete_restart", "in place of mistyped")
    crew.cli("restart", "kelly")
    assert saved().just_adopted
    crew.turn("kelly")
    until(lambda: not saved().just_adopted)
    crew.cli("restart", "kelly")
    assert not saved().just_adopted
