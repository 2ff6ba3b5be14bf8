"""How inview reads the fake engine (workers/fake). The smallest engine module that has every witness."""

import uuid
from collections.abc import Iterable

from ..terminal.emulator import Terminal
from .base import Engine, Json, reported_state
from .facts import (
    ApiError,
    Call,
    Cause,
    Launch,
    Prompted,
    Record,
    Responded,
    ScreenState,
    Spent,
    ToolRan,
    Transcripts,
    TurnEnded,
)

_GLYPH = "fake>"


class Fake(Engine):
    product = "The fake engine"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True

    def launch(self) -> Launch:
        setup = self.setup
        conversation = setup.conversation or str(uuid.uuid4())
        return Launch(
            argv=[*setup.agent.command, "--home", str(setup.private), "--session", conversation, *setup.agent.args],
            env=setup.env,
            conversation=conversation,
            resumed=(setup.private / f"{conversation}.jsonl").exists(),
        )

    def causes(self) -> list[Cause]:
        if "--no-hooks" not in self.setup.agent.args:
            return []
        return [Cause("Its --no-hooks argument turns hooks off.", "Remove --no-hooks from the config, and reload it.")]

    def look(self, terminal: Terminal) -> ScreenState:
        state, (_, y) = reported_state(terminal), terminal.cursor
        row = terminal.rows()[y]
        if state == "blocked":
            return ScreenState(state, dialog="a dialog")
        if not row.startswith(_GLYPH):
            return ScreenState(state)
        is_placeholder = terminal.style(len(_GLYPH) + 1, y)["faint"]
        return ScreenState(state, box="" if is_placeholder else row[len(_GLYPH) + 1 :])

    def transcripts(self, pid: int) -> Transcripts | None:
        try:
            conversation = (self.setup.private / f"{pid}.session").read_text()
        except FileNotFoundError:
            return None
        return Transcripts(conversation, self.setup.private / f"{conversation}.jsonl") if conversation else None

    def read(self, record: Json, main: bool) -> Iterable[Record]:
        at = record["at"]
        match record["type"]:
            case "prompt":
                yield Prompted(at, record["turn"])
            case "response":
                yield Responded(at, record["turn"])
                yield Spent(at, record["id"], record["model"], record["input"], record["output"])
            case "tool":
                yield ToolRan(at, Call(record["id"], record["name"], record["input"]))
            case "error":
                yield ApiError(at, record["message"], bool(record["resets_at"]), record["resets_at"])
            case "end":
                yield TurnEnded(at, record["outcome"])


ENGINE = Fake
