"""A commit is the agent's only with evidence. The commands really run, in a repository that a teammate shares."""

import json
import subprocess
import time

import pytest

from inview.supervisor.recap.commits import CommitFinder
from inview.workers.engines.deeds import Ran

COMMIT = "git commit --allow-empty"


class Repository:
    def __init__(self, folder):
        self.folder, self.finder = folder, CommitFinder()
        self.run("git init -q . && git config user.name Owner && git config user.email owner@example.com")
        self.run(f"GIT_COMMITTER_DATE='2020-01-01 12:00' {COMMIT} -m Old > old.log")

    def run(self, command):
        return subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, text=True)

    def agent_runs(self, command, meanwhile=""):
        began = time.time()
        self.run(meanwhile)
        result = self.run(command)
        outcome, output = "failed" if result.returncode else "ok", json.dumps(result.stdout).encode()
        self.finder.note(Ran("", began, command, "", False, outcome, time.time(), None, output), str(self.folder))

    def subjects(self):
        return sorted(commit.subject for commit in self.finder.commits(str, str(self.folder))[0])


@pytest.mark.parametrize(
    ("command", "subjects"),
    [
        (f"{COMMIT} -m 'Say \"it\"'", ['Say "it"']),
        (f"{COMMIT} -q -m 'Say nothing' -m More", ["Say nothing"]),
        (f"{COMMIT} -q -m \"$(cat <<'EOF'\nIn a document\n\nMore.\nEOF\n)\"", ["In a document"]),
        (f"{COMMIT} -m Loud && {COMMIT} -qm Quiet; false", ["Loud", "Quiet"]),
        (f'for n in 1 2; do {COMMIT} -qm "Step $n"; done', ["Step 1", "Step 2"]),
        ("git -c user.name='A B' -C . commit --allow-empty -qm Options", ["Options"]),
        (f"git worktree add -q w && cd w && {COMMIT} -qm Elsewhere", ["Elsewhere"]),
        ("echo 'git com\"\"mit --allow-empty -m Script' > make.sh; sh make.sh", ["Script"]),
        ("git commit -qm 'Nothing to commit' || true", []),
        ("git commit -q -F old.log", []),
        ("cat old.log; git log --oneline", []),
        ("git merge HEAD", []),
        ("git log --grep commit", []),
        ("grep -v 'git commit' old.log", []),
        ("echo 'Now run git commit.'", []),
        (f'echo "Saving 5\\" more" && {COMMIT} -qm "Saved"', ["Saved"]),
    ],
)
def test_a_teammates_commit_in_the_same_second_is_never_the_agents(tmp_path, command, subjects):
    repository = Repository(tmp_path)
    repository.agent_runs(command, meanwhile=f'{COMMIT} -m "A teammate\'s"')
    assert repository.subjects() == subjects


def test_a_commit_whose_message_is_not_in_the_command_counts_if_it_is_the_only_one(tmp_path):
    repository = Repository(tmp_path)
    (tmp_path / "message").write_text("From a file")
    repository.agent_runs(f"{COMMIT} -m Printed")
    repository.agent_runs(f"{COMMIT} -q -F message")
    assert repository.subjects() == ["From a file", "Printed"]


def test_a_quiet_commit_that_git_cannot_be_asked_about_is_reported(tmp_path):
    repository = Repository(tmp_path)
    repository.agent_runs(f"{COMMIT} -qm Lost")
    repository.run("mv .git gone")
    assert repository.finder.commits(str, str(tmp_path)) == ([], False)


def test_reading_a_partial_clone_starts_no_fetch(tmp_path):
    """A fetch would run a program that the repository's config names, outside the agent's sandbox."""
    repository = Repository(tmp_path)
    repository.agent_runs(f"{COMMIT} -qm Lost")
    lost = repository.run("git rev-parse HEAD").stdout.strip()
    repository.agent_runs(f"{COMMIT} -qm Kept")
    (tmp_path / ".git/objects" / lost[:2] / lost[2:]).unlink()
    for setting in ("promisor true", "url .", "uploadpack 'touch fetched; false'"):
        repository.run(f"git config remote.origin.{setting}")
    repository.subjects()
    assert not (tmp_path / "fetched").exists()


def test_a_subject_is_read_whatever_encoding_the_repository_asks_for(tmp_path):
    repository = Repository(tmp_path)
    repository.run("git config i18n.logOutputEncoding latin1")
    repository.agent_runs(f"{COMMIT} -qm Café")
    assert repository.subjects() == ["Café"]
