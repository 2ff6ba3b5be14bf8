"""Finds what an agent's home still holds alone, since files move to the owner's only while the agent runs."""

from pathlib import Path

from . import history
from .chats import own_transcripts
from .mirror import shared
from .moves import entries
from .notes import files_in, notes_in, record_of
from .paths import ALL_CHATS, HOME


def only_copies(private: Path) -> list[Path]:
    config = private / HOME / ".gemini"
    temps = entries(config / "tmp")
    folders = [private / ALL_CHATS, *(temp / "chats" for temp in temps if not (temp / "chats").is_symlink())]
    chats = [file for folder in folders for file in own_transcripts(folder) if history.has_turn(file, lambda _: None)]
    saved = [
        path for path in (*shared(config), *shared(config / "extensions")) if path.is_dir() or path.suffix == ".md"
    ]
    notes = [note for temp in temps if not record_of(temp).exists() for note in notes_in(temp)]
    return [*sorted(chats), *(path for path in (*saved, *notes) if not path.is_symlink() and any(files_in(path)))]
