"""What engines' packages may read of a terminal.

They import this and not the emulator, whose library takes a tenth of a second to load. `inview recap` loads them too.
"""

from typing import Any, Protocol


class TerminalView(Protocol):
    """`emulator.Terminal` explains each."""

    status: dict[str, dict[str, str]]

    def rows(self) -> list[str]: ...

    def style(self, column: int, row: int) -> dict[str, Any]: ...

    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def cursor(self) -> tuple[int, int]: ...

    @property
    def cursor_visible(self) -> bool: ...

    @property
    def title(self) -> str: ...
