"""Every real engine: inview changes, exposes and loses nothing in a home that someone lives in."""

import contextlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import uuid
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import psutil

from inview.workers.mock.script import Answer
from support import owners_server
from support.crew import until

GRANTING_KEY = re.compile(r"hasTrust|trusted|allowed|bypassPermissions|enabledMcp|(hooks|mcpServers|permissions|env)$")


class Entry(NamedTuple):
    mode: int
    content: bytes | Path | None  # a file's bytes, or a link's target


def survey(root, leaving_out=None):
    """Everything below a folder, by its relative path. Links are not followed."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if Path(folder, name) != leaving_out]
        for path in (Path(folder, name) for name in folders + files):
            with contextlib.suppress(FileNotFoundError):  # A running engine's files come and go.
                mode = path.lstat().st_mode
                content = path.readlink() if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
                found[str(path.relative_to(root))] = Entry(mode, content)
    return found


def holding(text, entries):
    return {
        path for path, entry in entries.items() if isinstance(entry.content, bytes) and text.encode() in entry.content
    }


def matching(paths, patterns):
    return {path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)}


def keep_in_dotfiles(home, name):
    """What a dotfile manager does."""
    kept = home / "dotfiles" / name
    kept.parent.mkdir(parents=True, exist_ok=True)
    (home / name).rename(kept)
    (home / name).symlink_to(os.path.relpath(kept, (home / name).parent))


def includes(whole, part):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and includes(whole[key], part[key]) for key in part)
    return whole == part


def grants(settings, path=()):
    """Each setting that trusts, allows or runs something."""
    found = {}
    for key, value in settings.items() if isinstance(settings, dict) else ():
        found |= {(*path, key): value} if value and GRANTING_KEY.match(key) else grants(value, (*path, key))
    return found


def json_in(entry):
    return json.loads(b"\n".join(line for line in entry.content.splitlines() if not line.lstrip().startswith(b"//")))


def command_lines(crew):
    lines = []
    supervisor = psutil.Process(crew.client.pid("supervisor"))
    for process in (supervisor, *supervisor.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            lines.append(" ".join(process.cmdline()))
    return "\n".join(lines)


def assert_home_is_kept(before, after, habits, crew):
    changed = {path for path in before if after.get(path) != before[path]}
    assert changed <= set(habits.rewrites), "These files of the owner's are changed or gone."
    for path in changed:
        assert includes(json_in(after[path]), json_in(before[path])), f"{path} has lost a setting."
        assert grants(json_in(after[path])) == grants(json_in(before[path])), f"{path} allows more than it did."
        assert not after[path].mode & ~before[path].mode, f"{path} is open to more people."
        assert after[path].content.count(b"inview") == before[path].content.count(b"inview")

    added = after.keys() - before.keys()
    files = {path for path in added if not stat.S_ISDIR(after[path].mode)}
    assert files == matching(files, habits.writes), "The engine is not known to write these."
    assert matching(added, ["*inview*"]) == matching(added, ["*/mcp-logs-inview*"])  # An engine logs each MCP server.
    # Transcripts and logs may name inview's files. Settings that did would outlive the team.
    settings = matching(files, ["*.json", "*.jsonc", "*.toml", "*.yaml", "*.md"])
    assert not settings & holding(str(crew.state), after)
    links = {path: after[path].content for path in added if stat.S_ISLNK(after[path].mode)}
    assert not [path for path, target in links.items() if target.is_relative_to(crew.state)]


def test_a_lived_in_home_is_left_as_it_was(stage, crew, driver, tmp_path):
    kelly, secret = stage.cast(), f"made-up-{uuid.uuid4().hex}"
    home, marks = kelly.place.home, tmp_path / "marks"
    marks.touch()
    driver.owner_hooks(kelly.place, f"echo prompt >> {marks}", f"echo stop >> {marks}")
    habits = driver.live_in(kelly.place, [sys.executable, "-I", "-S", owners_server.__file__, str(marks)], secret)
    (home / habits.login).chmod(0o600)
    for name in habits.dotfiles:
        keep_in_dotfiles(home, name)
    (kelly.folder / "notes.md").write_text("The owner's notes.\n")
    crew.write({"kelly": kelly.config})
    home_before, project_before = survey(home), survey(crew.folder)
    holders = holding(secret, survey(tmp_path))
    assert str((home / habits.login).resolve().relative_to(tmp_path.resolve())) in holders

    def assert_no_copy_of_the_secret():
        needed = [file for pattern in habits.private_copies for file in crew.state.glob(pattern)]
        assert all(stat.S_IMODE(file.stat().st_mode) == 0o600 for file in needed)
        copies = holding(secret, survey(tmp_path)) - holders
        copies -= {str(file.resolve().relative_to(tmp_path.resolve())) for file in needed}
        assert copies == matching(copies, [f"{home.relative_to(tmp_path.resolve())}/{name}" for name in habits.backups])

    def take_a_turn():
        marks.write_text("")
        cue = kelly.begin(*driver.team_tool("knock", {}, server="owners"), Answer("Knocked."))
        until(lambda: set(marks.read_text().split()) == {"prompt", "knock", "stop"})
        kelly.reaches(sight="in_sight", activity="idle")
        running = command_lines(crew)
        assert str(marks) in running, "The engine's processes are not among those searched."
        assert secret not in running
        assert not holding(secret, survey(crew.state / "sockets"))
        assert_no_copy_of_the_secret()
        return cue

    stage.up()
    first = take_a_turn()
    crew.cli("restart", "kelly")
    second = take_a_turn()
    conversation = crew.inspection("kelly").conversation
    assert not crew.cards()
    assert not stage.unexpected_faults()
    said = crew.cli("down")
    assert secret not in said
    (resume_line,) = [line for line in said.splitlines() if conversation[: driver.id_shown] in line]
    assert str(crew.state) not in resume_line

    assert_no_copy_of_the_secret()  # This covers the logs, the cards and the rest of the state folder.
    assert_home_is_kept(home_before, survey(home), habits, crew)
    assert survey(crew.folder, leaving_out=crew.state) == project_before
    assert not survey(crew.env["HOME"]), "The agent has a home of its own, so nothing belongs in this one."

    shutil.rmtree(crew.state)
    asked = []
    cue = kelly.cue(lambda request: asked.append(request) or Answer("Still here."))
    env = crew.env | kelly.config["env"]
    command = driver.continue_alone(conversation, cue)
    alone = subprocess.run(command, cwd=kelly.folder, env=env, input="", capture_output=True, text=True, timeout=120)
    assert asked, alone.stdout + alone.stderr
    assert first in asked[0].said
    assert second in asked[0].said
