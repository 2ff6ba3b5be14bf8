"""The two widgets through which all text outside the lists and the preview reach the screen."""

from textual.content import Content
from textual.widgets import Static

from ...config.text import inert


def literal(text: str) -> Content:
    """Make text safe to show. In a plain string, Textual would read markup and pass escape sequences on."""
    return Content(inert(text).expandtabs(4))


class PlainLabel(Static):
    """Shows text as it is, and takes no room while it has none."""

    def __init__(self, text: str = "", id: str | None = None) -> None:
        super().__init__(literal(text), id=id)
        self.text = text
        self.display = bool(text)

    def show_text(self, text: str) -> None:
        if text != self.text:
            reflows = len(text) != len(self.text) or not text.isascii() or len(text) > self.size.width
            self.text, self.display = text, bool(text)
            self.update(literal(text), layout=reflows or "\n" in text)


class KeyButton(PlainLabel):
    """A button of one line, which does what its key does."""

    DEFAULT_CSS = """
    KeyButton { width: auto; height: 1; margin-right: 2; text-style: bold; pointer: pointer; }
    KeyButton:hover { text-style: bold reverse; }
    """

    def __init__(self, text: str, action: str, id: str) -> None:
        super().__init__(text, id)
        self._action = action

    async def on_click(self) -> None:
        await self.run_action(self._action)
