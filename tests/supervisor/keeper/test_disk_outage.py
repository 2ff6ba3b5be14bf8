"""A project on a disk that stops answering has been neither deleted nor moved."""

import errno
import os
from types import SimpleNamespace

from inview.config.paths import Paths
from inview.supervisor.keeper.project_move import ProjectFolder
from inview.supervisor.keeper.repairs import Repairs


def fail(*_, **__):
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def test_files_that_cannot_be_looked_at_are_not_deleted(tmp_path, monkeypatch):
    paths, team = Paths(str(tmp_path / "state")), SimpleNamespace(config=str(tmp_path / "inview.yaml"))
    os.mkdir(paths.state)
    os.symlink("anywhere", paths.sockets_link)
    repairs = Repairs(SimpleNamespace(paths=paths), None)
    with monkeypatch.context() as outage:
        outage.setattr(os, "stat", fail)
        is_deleted = repairs.would_undo_deletion(team)
    assert not is_deleted
    assert repairs.would_undo_deletion(team)


def test_a_folder_that_comes_back_in_reach_has_not_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Looking changes the working folder, which this restores.
    project = ProjectFolder(str(tmp_path))
    with monkeypatch.context() as outage:
        outage.setattr(os, "fchdir", fail)
        assert project.look().kind == "here"
    assert project.look().kind == "here"
    project.close()
