"""Qwen Code's stored conversations, which it files under the folder where each one works."""

import json
import os
from pathlib import Path

from ....config.paths import replace_file
from ..common.conversations import folder_slug
from ..common.settings import read_json

# The engine reads a status only if it has all these fields. No process has this id.
_ENDED_STATUS = {"schema_version": 1, "pid": 2**31 - 1, "hostname": "", "started_at": 0, "qwen_version": None}


def chat_file(runtime: Path, folder: Path, conversation: str) -> Path:
    return runtime / "projects" / folder_slug(folder) / "chats" / f"{conversation}.jsonl"


def find_chat(runtime: Path, conversation: str) -> Path | None:
    """The newest file of this conversation, under any folder."""
    return max(runtime.glob(f"projects/*/chats/{conversation}.jsonl"), key=os.path.getmtime, default=None)


def folder_of(chat: Path) -> Path | None:
    """Where the conversation last worked."""
    folder = read_json(_status_file(chat)).get("work_dir") or _first_folder(chat)
    return Path(folder) if isinstance(folder, str) else None


def belongs_to_namesake(chat: Path, folder: Path) -> bool:
    """Folders such as `a_b` and `a-b`, or two Chinese names of one length, are filed under the same name."""
    other = folder_of(chat)
    return bool(other and folder_slug(other) == folder_slug(folder) and other.is_dir() and not other.samefile(folder))


def move_chat(chat: Path, to: Path) -> None:
    """Move it with the files beside it, as the engine's `/cd` does."""
    to.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Until the transcript has moved, a rerun needs the status beside it to tell that its folder is gone.
    order = {chat: 1, _status_file(chat): 2}
    for file in sorted(chat.parent.glob(f"{chat.stem}.*"), key=lambda file: order.get(file, 0)):
        file.rename(to.with_name(file.name))


def assign_to(chat: Path, folder: Path) -> None:
    """The engine resumes a conversation that began in another folder only if its status file names this one."""
    if folder_of(chat) not in (None, folder):
        status = _ENDED_STATUS | read_json(_status_file(chat)) | {"session_id": chat.stem, "work_dir": str(folder)}
        replace_file(str(_status_file(chat)), json.dumps(status).encode())


def _status_file(chat: Path) -> Path:
    return chat.with_suffix(".runtime.json")


def _first_folder(chat: Path) -> object:
    try:
        with chat.open("rb") as lines:
            return json.loads(lines.readline())["cwd"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
