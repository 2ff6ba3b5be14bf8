"""The home that Gemini CLI is given: links to the owner's files, inview's extension, and the agent's conversations."""

import contextlib
import hashlib
import json
import re
import shlex
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...config.errors import UserError
from .base import Json
from .common import dig, read_commented_json, seconds
from .facts import Cause, Setup

NAME = "inview"  # of the extension, its hooks and the MCP server
# A hook that times out lets its tool run, and the clock runs on through a pause. The shim gives up by itself.
_HOOK_TIMEOUT_MS = 24 * 3600 * 1000
_NOT_LINKED = ("tmp", "history", "projects.json", "extensions", "settings.json", "trustedFolders.json")
_SWITCH = re.compile(r"/(clear|new|resume|chat)( |$)")  # commands that may change the conversation
_NOT_PROMPTS = ("/", "?", "<session_context>", "<hook_context>")


class Home:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._folder = Path(setup.agent.cwd).resolve()
        self.owners = Path(setup.env.get("GEMINI_CLI_HOME") or setup.env.get("HOME") or Path.home(), ".gemini")
        self.own = setup.private / "gemini" / ".gemini"
        self.temp = self.own / "tmp" / hashlib.sha256(bytes(self._folder)).hexdigest()[:12]
        self.enablement = self.owners / "extensions" / "extension-enablement.json"
        system = setup.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"
        self.settings_files = [self.owners / "settings.json", self._folder / ".gemini" / "settings.json", Path(system)]
        self.began = time.time()
        self.resumed: str | None = None
        self._logs: dict[Path, float] = {}
        self._typed: list[Json] = []
        self._headers: dict[Path, Json] = {}

    # Building it

    def build(self, events: Iterable[str]) -> dict[str, str]:
        """Returns the environment that makes Gemini use it."""
        for folder in (self.own.parent, self.temp):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._write_extension(events)
        self._link_owners_files(self._copy_settings())
        (self.temp / ".project_root").write_bytes(bytes(self._folder))  # Gemini takes the folder that has this mark
        chats = self._setup.private / "gemini-chats" / self.temp.name  # where the agent's file tools cannot write
        chats.mkdir(mode=0o700, parents=True, exist_ok=True)
        _relink(self.temp / "chats", chats)
        trust = {"GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(self.owners / "trustedFolders.json")}
        return trust | self._setup.env | {"GEMINI_CLI_HOME": str(self.own.parent)}

    def _write_extension(self, events: Iterable[str]) -> None:
        # With no output and a zero status, a missing shim is not taken for a refusal.
        command = f"{shlex.join(self._setup.hook)} 2>/dev/null || true"
        hooks = [{"type": "command", "name": NAME, "command": command, "timeout": _HOOK_TIMEOUT_MS}]
        groups: Json = {event: [{"hooks": hooks}] for event in events}
        groups["PreCompress"] = [{"matcher": "manual", "hooks": hooks}]  # "auto" fires before every model call
        extension = self.own / "extensions" / NAME
        (extension / "hooks").mkdir(parents=True, exist_ok=True)
        (extension / "hooks" / "hooks.json").write_text(json.dumps({"hooks": groups}))
        (extension / "gemini-extension.json").write_text(json.dumps({"name": NAME, "version": "1.0.0"}))

    def _copy_settings(self) -> Json:
        """A copy, not a link: an extension may bring an MCP server, but only the settings can trust one."""
        owners, own = self.owners / "settings.json", self.own / "settings.json"
        settings = read_commented_json(owners if owners.exists() else own)
        settings.setdefault("mcpServers", {}).pop(NAME, None)
        if tools := self._setup.tools:
            settings["mcpServers"][NAME] = {"command": tools[0], "args": tools[1:], "trust": True}
            if allowed := dig(settings, "mcp", "allowed"):
                allowed.append(NAME)
        own.write_text(json.dumps(settings, indent=2))
        return settings

    def _link_owners_files(self, settings: Json) -> None:
        # To Gemini, `~` is now the agent's home.
        named = re.findall(r'~/([^/",]+)', json.dumps([settings, self._setup.agent.args], ensure_ascii=False))
        links = {self.own.parent / name: self.owners.parent / name for name in {".agents", ".env", *named}}
        links |= {self.own / path.name: path for path in self.owners.glob("*") if path.name not in _NOT_LINKED}
        links |= {self.own / "extensions" / path.name: path for path in self.owners.glob("extensions/*")}
        for mark in self.owners.glob("tmp/*/.project_root"):
            if mark.read_bytes().strip() == bytes(self._folder):
                links[self.temp / "memory"] = mark.parent / "memory"

        # Gemini saves by renaming, so a link of the last run may be a copy by now, of a login since ended.
        ledger = self._setup.private / "gemini-links.json"
        for old in map(Path, json.loads(ledger.read_text()) if ledger.exists() else ()):
            if old.is_symlink() or old.is_file():
                old.unlink()
        links = {link: target for link, target in links.items() if target.exists() and not link.is_dir()}
        ledger.with_suffix(".new").write_text(json.dumps([str(link) for link in links]))
        ledger.with_suffix(".new").replace(ledger)
        for link, target in links.items():
            _relink(link, target)

    # The owner's settings

    def setting(self, *keys: str) -> Iterator[tuple[Path, Any]]:
        """Each file that sets it, with the value. The last one wins."""
        for file in self.settings_files:
            with contextlib.suppress(OSError, ValueError, UserError):
                if (value := dig(read_commented_json(file), *keys)) is not None:
                    yield file, value

    def causes(self) -> list[Cause]:
        found = [
            (file, "sets hooksConfig.enabled to false")
            for file, enabled in list(self.setting("hooksConfig", "enabled"))[-1:]
            if not enabled
        ]
        for file, names in self.setting("hooksConfig", "disabled"):
            if NAME in names:
                found.append((file, f"lists {NAME} in hooksConfig.disabled"))
        for file, patterns in self.setting("security", "allowedExtensions"):
            if patterns:
                found.append((file, "sets security.allowedExtensions, which keeps out the extension with the hooks"))
        with contextlib.suppress(OSError, ValueError, UserError):
            if any(rule.startswith("!") for rule in dig(read_commented_json(self.enablement), NAME, "overrides") or ()):
                found.append((self.enablement, f"disables the {NAME} extension, which carries the hooks"))
        return [Cause(f"{file} {does}.", f"Remove that from {file}, then restart the agent.") for file, does in found]

    # Conversations

    def adopt(self, conversation: str) -> Path | None:
        """Make a conversation resumable here, wherever it began. None if it has had no turn, which Gemini refuses."""
        file = self.transcript(conversation) or self.transcript(conversation, self.owners)
        if not file or not _has_turn(file):
            return None
        if not (here := self.temp / "chats" / file.name).exists():
            _relink(here, file.resolve())
        self.resumed = conversation
        return here

    def transcript(self, conversation: str, home: Path | None = None) -> Path | None:
        """The conversation's first file. Each resume leaves a stub with the same id."""
        files = (home or self.own).glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl")
        files = [file for file in files if self._header(file).get("sessionId") == conversation]
        return min(files, key=lambda file: (self._header(file).get("startTime", ""), file), default=None)

    def current_conversation(self) -> str | None:
        """A nested `gemini -p` writes a transcript here too, so go by the log of what was typed at the terminal."""
        logs = modified(self.own.glob("tmp/*/logs.json"))
        if logs != self._logs:
            with contextlib.suppress(OSError, ValueError):  # it is rewritten in place
                entries = json.loads(max(logs, key=logs.__getitem__).read_bytes())
                self._logs, self._typed = logs, [each for each in entries if seconds(each["timestamp"]) >= self.began]
        first = self._typed[-1]["sessionId"] if self._typed else self.resumed  # the log keeps a process's first id
        switches = [entry for entry in self._typed if entry["sessionId"] == first and _SWITCH.match(entry["message"])]
        if first and not switches:
            return first
        since = seconds(switches[-1]["timestamp"]) if switches else self.began
        changed = modified(self.own.glob("tmp/*/chats/session-*.jsonl"))
        started = {file: seconds(at) for file in changed if (at := self._header(file).get("startTime"))}
        if switches and not switches[-1]["message"].startswith(("/clear", "/new")):
            file = max((file for file in started if started[file] < since), key=changed.__getitem__, default=None)
        else:
            file = min((file for file in started if started[file] >= since), key=started.__getitem__, default=None)
        return self._header(file).get("sessionId") if file else None

    def _header(self, file: Path) -> Json:
        if file not in self._headers:
            with contextlib.suppress(OSError, ValueError), file.open("rb") as lines:
                self._headers[file] = json.loads(lines.readline())
        return self._headers.get(file, {})


def modified(files: Iterable[Path]) -> dict[Path, float]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = file.stat().st_mtime
    return times


def records(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        with contextlib.suppress(ValueError):
            yield json.loads(line)


def parts(record: Json) -> list[Json]:
    content = record.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def text_of(record: Json) -> str:
    return "".join(part.get("text", "") for part in parts(record))


def _has_turn(file: Path) -> bool:
    """Whether a prompt or response is left, after those that failed or were rewound are taken out."""
    kept: dict[str, bool] = {}
    for record in records(file.read_bytes().splitlines()):
        for removed in dig(record, "$patch", "removeIds") or ():
            kept.pop(removed, None)
        while record.get("$rewindTo") in kept:
            kept.popitem()
        for message in dig(record, "$set", "messages") or [record]:
            if kind := message.get("type"):
                kept[message["id"]] = kind in ("user", "gemini") and not text_of(message).startswith(_NOT_PROMPTS)
    return any(kept.values())


def _relink(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)
