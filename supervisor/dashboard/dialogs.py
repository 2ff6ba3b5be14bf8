"""Dialogs. Each is given its subject when it opens, so nothing that moves behind it changes what it does."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input, TextArea

from ...config.errors import UserError
from ...config.names import fold
from ...config.text import one_line
from .widgets import KeyButton, PlainLabel, literal

T = TypeVar("T")
Drafts = dict[str, str]  # one form's unsent texts, by the agent that each is for


class Dialog(ModalScreen[T]):
    DEFAULT_CSS = """
    Dialog { align: center middle; background: transparent; }
    Dialog > VerticalGroup {
        width: 100; max-width: 100%; max-height: 100%; padding: 0 1;
        border: round ansi_cyan; border-title-style: bold; background: $background;
    }
    Dialog HorizontalGroup { margin-top: 1; }
    Dialog KeyButton { color: ansi_cyan; }
    Dialog Input, Dialog Input:focus { height: 3; padding: 0 1; border: round ansi_default; }
    Dialog TextArea, Dialog TextArea:focus { height: 8; border: round ansi_default; }
    Dialog #refusal { text-style: bold; max-height: 4; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def frame(self, heading: str) -> VerticalGroup:
        frame = VerticalGroup()
        frame.border_title = literal(one_line(heading))
        return frame


class ConfirmDialog(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(True)"), Binding("n,q", "dismiss(False)")]

    def __init__(self, question: str, consequence: str) -> None:
        super().__init__()
        self._question, self._consequence = question, consequence

    def compose(self) -> ComposeResult:
        with self.frame(self._question):
            yield PlainLabel(self._consequence)
            yield HorizontalGroup(
                KeyButton("[y] Yes", "screen.dismiss(True)", "yes"), KeyButton("[n] No", "screen.dismiss(False)", "no")
            )


class FormDialog(Dialog[None]):
    """Asks for an agent, a text or both. It stays open, with what was typed, until `submit` has succeeded."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel"),
        Binding("enter", "submit", priority=True),
        Binding("ctrl+j,shift+enter", "new_line", priority=True),
    ]

    def __init__(
        self,
        heading: str,
        submit: Callable[[str, str], Awaitable[None]],
        names: Sequence[str],
        to: str | None,
        label: str | None,
        drafts: Drafts,
    ) -> None:
        """`to` fills the box for a name, and `label` heads the box for the text. None leaves either out."""
        super().__init__()
        self._heading, self._submit, self._busy = heading, submit, False
        self._drafts, self._draft_for = drafts, to or ""
        self._names = {fold(name): name for name in names}
        self._to = Input(to or "", suggester=SuggestFromList(names, case_sensitive=False), id="to")
        self._text = TextArea(drafts.get(self._draft_for, ""), highlight_cursor_line=False, id="text")
        self._to.border_title, self._to.display = "Agent", to is not None
        self._text.border_title, self._text.display = label, label is not None
        self._refusal = PlainLabel(id="refusal")

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield from (self._to, self._text, self._refusal)
            with HorizontalGroup():
                yield KeyButton("[Enter] OK", "screen.submit", "submit")
                yield KeyButton("[Esc] Cancel", "screen.cancel", "cancel")
                if self._text.display:
                    yield KeyButton("[Ctrl-J] New line", "screen.new_line", "new-line")
                if self._text.display and self._to.display:
                    yield KeyButton("[Tab] Other box", "app.focus_next", "other-box")

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)
        self.set_focus(self._text if self._text.display else self._to)

    def on_text_area_changed(self) -> None:
        if not self._busy:
            self._refusal.show_text("")

    def on_input_changed(self) -> None:
        name = self._addressee()
        if not self._text.text and name in self._drafts:
            self._draft_for = name
            self._text.insert(self._drafts[name])

    def _addressee(self) -> str:
        return self._names.get(fold(self._to.value.strip()), self._draft_for)

    def action_cancel(self) -> None:
        if self._busy:  # It is too late to cancel.
            return
        self._drafts.pop(self._draft_for, None)
        if self._text.text:
            self._drafts[self._addressee()] = self._text.text
        self.dismiss()

    def action_new_line(self) -> None:
        self._text.call_later(self._text.insert, "\n")

    def action_submit(self) -> None:
        (self.focused or self).call_later(self._hand_in)  # The box first takes the keys that still wait for it.

    @work
    async def _hand_in(self) -> None:
        if self._busy:
            return
        self._busy = True
        self._refusal.show_text("Sending …")
        try:
            await self._submit(self._to.value.strip(), self._text.text)
        except UserError as refusal:
            self._refusal.show_text(f"✗ {refusal}")
            self._busy = False
        else:
            self._drafts.pop(self._draft_for, None)
            if self.is_active:
                self.dismiss()
