"""The other side of a fake engine's `--desk`: give it orders, and read what it really did."""

import json
import os
from pathlib import Path
from typing import Any


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def order(self, *orders: str) -> None:
        """Raises OSError if no engine is listening."""
        with open(os.open(self.folder / "orders", os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            pipe.write("".join(f"{order}\n" for order in orders).encode())

    def journal(self, what: str) -> list[dict[str, Any]]:
        path = self.folder / "journal.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["what"] == what]

    def mail(self) -> str:
        """All the mail that its model has responded to."""
        return "\n".join(entry["text"] for entry in self.journal("mail"))
