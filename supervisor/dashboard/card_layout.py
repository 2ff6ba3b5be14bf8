"""Shares the lines of the "Needs you" panel among the cards, and draws them. No I/O."""

from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ...config.names import title
from ...config.text import count, one_line
from ..client.wording import age, in_words
from .card_queue import CardQueue, OpenCard
from .cells import Line, cell, clickable
from .wrapping import quoted, wrapped

_ALWAYS_SHOWN = 3  # This many dialogs show, however long one of them is.
_MOST_CHARACTERS = 4000
_INDENT = "  "


@dataclass
class Layout:
    lines: list[Line] = field(default_factory=list)
    dialogs: dict[str, bool] = field(default_factory=dict)  # by the id of each request drawn: whether all of it is


@dataclass
class _Entry:
    card: OpenCard
    body: list[str]
    is_whole: bool  # `body` is all that there is.
    shown: int

    @property
    def height(self) -> int:
        return self.shown + 1

    @property
    def is_all_shown(self) -> bool:
        return self.is_whole and self.shown == len(self.body)


def about(card: OpenCard) -> str:
    kind = in_words(card.record["kind"])
    return f"{title(card.agent)}, {kind}" if card.agent else kind


class CardLayout:
    def __init__(self, queue: CardQueue, width: int, now: float) -> None:
        self._queue, self._width, self._now = queue, width, now
        self._with_keys = [card for card in queue.cards if card in (queue.front, queue.request)]

    def draw(self, height: int, may_answer: bool, has_deny_key: bool) -> Layout:
        entries, layout = self._share(height - len(self._with_keys)), Layout()
        for entry in entries:
            layout.lines += self._text(entry)
            if entry.card in self._with_keys:
                layout.lines.append(self._buttons(entry, may_answer, has_deny_key))
            # A dialog that is not answerable yet may get a longer quote under the same id, so it does not count.
            if entry.card.dialog and entry.card.is_answerable:
                layout.dialogs[entry.card.dialog["id"]] = entry.is_all_shown
        shown = {entry.card.id for entry in entries}
        if rest := [card for card in self._queue.cards if card.id not in shown]:
            text = f"[n] {len(rest)} more: {'; '.join(map(about, rest[:20]))}"
            layout.lines.append([clickable(cell(text, self._width), "next_card(1)")])
        return layout

    def _share(self, room: int) -> list[_Entry]:
        """Whole requests come before more cards, since only a whole one can be allowed with one key."""
        queue = self._queue
        waiting = sorted(queue.cards, key=lambda card: (card not in self._with_keys, not card.dialog))
        entries: list[_Entry] = []

        def left() -> int:
            return room - sum(entry.height for entry in entries) - bool(waiting)

        def add_next(required: bool = False) -> bool:
            entry = self._entry(waiting[0])
            if fits := required or entry.height <= left() + (len(waiting) == 1):
                entries.append(entry)
                del waiting[0]
            return fits

        def complete(entry: _Entry) -> None:
            if entry.card.dialog and entry.is_whole and len(entry.body) - entry.shown <= left():
                entry.shown = len(entry.body)

        for _ in self._with_keys:
            add_next(required=True)
        while waiting and waiting[0].dialog and sum(bool(each.card.dialog) for each in entries) < _ALWAYS_SHOWN:
            if not add_next():
                break
        for entry in sorted(entries, key=lambda entry: (entry.card is not queue.request, len(entry.body))):
            complete(entry)
        for entry in entries:  # A text that does not fit whole gets a third of the room at most.
            entry.shown = max(entry.shown, min(len(entry.body), room // 3, entry.shown + left()))
        waiting.sort(key=queue.cards.index)  # An agent that is out of sight goes before a fourth dialog.
        while waiting and add_next():
            complete(entries[-1])
        return sorted(entries, key=lambda entry: queue.cards.index(entry.card))

    def _entry(self, card: OpenCard) -> _Entry:
        """Each card has one line of heading. For a card that is no dialog, that is the first line of its text."""
        width = self._width - len(_INDENT)
        if dialog := card.dialog:
            body = quoted(dialog["quote"], width) if dialog["quote"] else []
            return _Entry(card, body, dialog["is_whole"], min(len(body), 1))
        body = wrapped(card.record["text"][:_MOST_CHARACTERS], width)[1:] if card is self._queue.front else []
        return _Entry(card, body, True, min(len(body), 1))

    def _heading(self, card: OpenCard) -> str:
        since = age(card.record["opened_at"], self._now)
        if dialog := card.dialog:
            behind = f", {count(dialog['others'], 'more request')} after it" if dialog["others"] else ""
            return f"{title(card.agent)} {dialog['action']} ({since}{behind})"
        if card is self._queue.front:
            return wrapped(card.record["text"][:_MOST_CHARACTERS], self._width - len(_INDENT))[0]
        return f"{about(card)} ({since}): {one_line(card.record['text'], 400)}"

    def _text(self, entry: _Entry) -> list[Line]:
        card, width = entry.card, self._width - len(_INDENT)
        has_keys = card in self._with_keys
        style = "bold" if has_keys and card.dialog else "none"
        lines = [[Segment("● " if has_keys else "○ "), cell(self._heading(card), width, style)]]
        lines += [[Segment(_INDENT + text)] for text in entry.body[: entry.shown]]
        if not entry.is_all_shown:
            more = " … [c] Read all" if card is self._queue.front else " … more"
            last = Segment.adjust_line_length(lines[-1], self._width - cell_len(more), pad=False)
            lines[-1] = [*last, Segment(more, Style(color="yellow", bold=True))]
        action = "read_card" if card is self._queue.front else f"show_card({card.id})"
        return [[clickable(segment, action) for segment in line] for line in lines]

    def _buttons(self, entry: _Entry, may_answer: bool, has_deny_key: bool) -> Line:
        buttons: list[tuple[str, str, str]] = []
        if entry.card is self._queue.request:
            style = "bold cyan" if may_answer else "dim"
            buttons.append(("[y] Allow " if entry.is_all_shown else "[y] Review", "allow", style))
            if has_deny_key:
                buttons.append(("[d] Deny", "deny", style))
            buttons.append(("[D] Deny + why", "deny_with_reason", style))
        if entry.card is self._queue.front:
            # Pause is padded to the width of Resume, so that the next button does not move under the mouse.
            actions = sorted(entry.card.actions.items())
            buttons += [(f"[{digit}] {action.value:6}", f"card({digit})", "bold cyan") for digit, action in actions]
        line: Line = []
        for label, action, style in buttons:
            line += [Segment("  "), clickable(Segment(label, Style.parse(style)), action)]
        return line
