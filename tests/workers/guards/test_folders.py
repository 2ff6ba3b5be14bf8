"""The folder check and the write guard, on real folders."""

import subprocess

import pytest

from inview.config.team import Agent, Folders, Team
from inview.workers.engines.facts import Access
from inview.workers.guards.folders import FolderLimits


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve()


def boundaries(root, name, layout, folders=Folders(), **more):  # noqa: B008 (it is frozen)
    agents = {}
    for member, folder in layout.items():
        (root / (folder or "")).mkdir(parents=True, exist_ok=True)
        path = folder and str(root / folder)
        own = folders if member == name else Folders()
        agents[member] = Agent(name=member, command=("x",), cwd=path or str(root), folder=path, folders=own)
    team = Team(config=str(root / "inview.yaml"), state_dir=str(root / "state"), agents=agents, lead="michael")
    return FolderLimits(team, name, {"HOME": str(root)}, **more)


def may(limits, path, cwd=None):
    kinds = {"r": "reads", "w": "writes"}
    return "".join(mark for mark, kind in kinds.items() if not limits.objection(Access(**{kind: (str(path),)}), cwd))


def git(folder, *words):
    subprocess.run(["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *words], check=True)


TEAM = {
    "michael": "office",
    "kelly": "billing",
    "pam": "billing",
    "oscar": "books",
    "toby": "billing/annex",
    "builds": None,
}


@pytest.mark.parametrize(
    ("name", "path", "allowed"),
    [
        ("kelly", "new/file", "rw"),
        ("pam", "file", "rw"),
        ("kelly", "../books/file", ""),
        ("kelly", "../books", ""),
        ("kelly", "../books2/file", "rw"),
        ("kelly", "~/books/file", ""),
        ("kelly", "missing/../../books/file", ""),
        ("kelly", "annex/file", ""),
        ("toby", "file", "rw"),
        ("toby", "../file", ""),
        ("michael", "../books/file", "r"),
        ("builds", "books/file", ""),
        ("builds", "file", "rw"),
        ("michael", "../inview.yaml", "r"),
        ("michael", "../state/mail.db", ""),
    ],
)
def test_who_may_touch_what(root, name, path, allowed):
    assert may(boundaries(root, name, TEAM), path) == allowed


def test_links_are_judged_by_where_they_lead(root):
    limits = boundaries(root, "kelly", TEAM)
    (root / "books/deep").mkdir()
    (root / "elsewhere/deep").mkdir(parents=True)
    for link, target in {"to": "../books/deep", "dangling": "../books/new", "out": "../elsewhere/deep"}.items():
        (root / "billing" / link).symlink_to(target)
    assert [may(limits, path) for path in ("to/file", "dangling", "to/../file", "out/../annex/file")] == [""] * 4
    assert may(limits, "out/file") == "rw"
    assert may(limits, "file", cwd=str(root / "books")) == ""


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        (".", True),
        ("**/*.py", True),
        ("src/{a,b}/*.py", True),
        ("..", False),
        ("../*/secret", False),
        ("../billing/*.py", False),
        ("*/../../billing/*", False),
        ("{../billing,src}/*", False),
        ("/", False),
    ],
)
def test_a_search_may_not_take_in_a_teammates_folder(root, pattern, allowed):
    assert (boundaries(root, "oscar", TEAM).objection(Access(searches=(pattern,)), None) is None) == allowed


def test_every_file_of_a_patch_is_checked(root):
    assert "Oscar's folder" in boundaries(root, "kelly", TEAM).objection(Access(writes=("a", "../books/b", "c")), None)


def test_a_monorepo_and_its_worktrees_just_work(root):
    layout = {"michael": "repo", "kelly": "repo/billing", "oscar": "repo/books", "pam": "tree", "toby": "apart"}
    (root / "repo").mkdir()
    git(root / "repo", "init", "-q")
    git(root / "repo", "commit", "-q", "--allow-empty", "-m", "First")
    git(root / "repo", "worktree", "add", "-q", "../tree")
    kelly, pam = (boundaries(root, name, layout) for name in ("kelly", "pam"))
    paths = ("repo/Makefile", "repo/books/file", "tree/file", "apart/file")
    assert [may(kelly, root / path) for path in paths] == ["rw", "r", "r", ""]
    assert [may(pam, root / path) for path in paths] == ["r", "r", "rw", ""]
    assert may(boundaries(root, "michael", layout), "billing/file") == "r"
    assert kelly.objection(Access(searches=("..",)), None) is None
    assert str(root / "repo/.git") in pam.for_sandbox().write

    (root / "apart/.git").write_text((root / "tree/.git").read_text())
    assert may(boundaries(root, "toby", layout), root / "repo/books/file") == ""


def test_an_agent_has_the_same_rights_in_a_worktree_that_its_conversation_works_in(root):
    layout = {"michael": "repo", "kelly": "repo/billing", "oscar": "repo/books", "pam": "tree"}
    (root / "repo").mkdir()
    git(root / "repo", "init", "-q")
    git(root / "repo", "commit", "-q", "--allow-empty", "-m", "First")
    for tree in ("../tree", ".trees/new"):
        git(root / "repo", "worktree", "add", "-q", tree)
    new, confined = root / "repo/.trees/new", Folders(write=(str(root / "repo/docs"),))
    paths = [new / path for path in ("billing/file", "docs/file", "books/file", "Makefile")]
    assert [may(boundaries(root, "kelly", layout, confined), path) for path in paths] == ["r"] * 4
    kelly = boundaries(root, "kelly", layout, confined, works_in=str(new))
    assert [may(kelly, path) for path in paths] == ["rw", "rw", "r", "r"]
    assert may(kelly, "billing/file") == "rw"
    assert {str(new / "billing"), str(new / "docs"), str(root / "repo/.git/worktrees/new")} < {
        *kelly.for_sandbox().write
    }
    assert may(boundaries(root, "pam", layout, works_in=str(new)), new / "Makefile") == "rw"
    # Neither a teammate's worktree nor the main checkout becomes an agent's own by its going there.
    assert may(boundaries(root, "kelly", layout, works_in=str(root / "tree")), root / "tree/billing/file") == "r"
    assert may(boundaries(root, "pam", layout, works_in=str(root / "repo")), root / "repo/Makefile") == "r"


def test_an_empty_git_folder_makes_no_repository(root):
    (root / ".git").mkdir()
    assert may(boundaries(root, "kelly", TEAM), root / "books/file") == ""


def test_folders_read_and_write_open_more_and_write_closes_the_rest(root):
    folders = Folders(read=(str(root / "books"),), write=(str(root / "office/docs"),))
    limits = boundaries(root, "kelly", TEAM, folders, scratch=[root / "plans"])
    paths = ("own", "../books/x", "../office/docs/x", "../office/x", "../loose", "/etc/x", "/tmp/x", "../plans/x")
    assert [may(limits, path) for path in paths] == ["rw", "r", "rw", "", "r", "r", "rw", "rw"]
    assert f"You may write in {root}/billing, {root}/office/docs." in limits.objection(Access(writes=("/etc/x",)), None)
    assert limits.for_sandbox().confined


def test_the_write_guard_holds_with_the_folder_check_off_or_everything_opened(root):
    for folders in (None, Folders(write=(str(root),))):
        limits = boundaries(root, "kelly", TEAM, folders, hook_files=[root / "billing/.engine/settings.json"])
        assert may(limits, "../books/file") == "rw"
        for path in ("../inview.yaml", "../state/shim.py", ".engine/settings.json"):
            assert "w" not in may(limits, path)


def test_an_agent_may_read_its_own_mail_files_and_no_one_elses(root):
    limits = boundaries(root, "kelly", TEAM, own_files=[root / "state/agents/kelly/mail"])
    assert [may(limits, root / f"state/agents/{name}/mail/mail-1.md") for name in ("kelly", "oscar")] == ["r", ""]


@pytest.mark.parametrize(("folder", "allowed"), [("repo", False), ("repo/billing", True), ("repo/books/part", False)])
def test_a_change_throughout_a_folder_may_not_take_in_a_teammates(root, folder, allowed):
    kelly = boundaries(root, "kelly", {"kelly": "repo/billing", "oscar": "repo/books"})
    assert (kelly.objection(Access(rewrites=(str(root / folder),)), None) is None) == allowed
