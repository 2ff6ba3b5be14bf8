"""The lower part of the dashboard: the selected agent's terminal, or one of the lists."""

from collections.abc import Hashable
from typing import Any

from rich.cells import set_cell_size
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical

from ...config.names import title
from ...config.text import one_line
from ..bus.messages import MAX_QUOTE
from ..client import wording
from ..client.status import AgentRow
from .agent_table import note
from .listings import LISTINGS
from .picker import Picker
from .poller import TeamSnapshot
from .preview import Preview
from .probe import WorkerView
from .widgets import KeyButton, PlainLabel
from .wrapping import wrapped

PAGES = ("terminal", *LISTINGS)
_READ_ALL = " … [m] Read all"


class Pages(Vertical):
    DEFAULT_CSS = """
    Pages #tabs { hatch: horizontal ansi_bright_black; }
    Pages #tabs KeyButton { margin: 0; padding: 0 1; text-style: none; }
    Pages #tabs KeyButton.unread { text-style: bold; color: ansi_yellow; }
    Pages #tabs KeyButton.shown { text-style: bold reverse; }
    Pages #caption-room { width: 1fr; hatch: horizontal ansi_bright_black; }
    Pages #caption { width: auto; max-width: 100%; height: 1; margin-left: 1; padding: 0 1; }
    Pages #caption, Pages #note { text-wrap: nowrap; text-overflow: ellipsis; }
    Pages #note { height: 1; text-style: italic; }
    Pages #last-message { color: ansi_green; }
    Pages Preview, Pages #listing { height: 1fr; }
    """

    def __init__(self) -> None:
        super().__init__(id="page")
        self.page = "terminal"
        self.listing = Picker("listing")
        self._records: dict[Hashable, Any] = {}
        self._preview = Preview()
        self._caption, self._note, self._last_message = (
            PlainLabel(id=id) for id in ("caption", "note", "last-message")
        )
        self._tabs = {page: KeyButton(title(page), f"app.show_page('{page}')", f"tab-{page}") for page in PAGES}
        self._turn_shown: str | None = None
        self._is_all_shown = False

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(*self._tabs.values(), HorizontalGroup(self._caption, id="caption-room"), id="tabs")
        yield from (self._note, self._last_message, self._preview, self.listing)

    @property
    def selected_record(self) -> Any:
        return self._records.get(self.listing.selected)

    @property
    def turn_in_view(self) -> str | None:
        """The finished turn whose whole message is on the screen."""
        return self._turn_shown if self._is_all_shown and self.screen.is_active else None

    def turn_to(self, page: str) -> None:
        if page != self.page:
            self.listing.clear()
        self.page = page
        self._preview.display, self.listing.display = page == "terminal", page != "terminal"
        for name, tab in self._tabs.items():
            tab.set_class(name == page, "shown")

    def show_unread(self, number: int) -> None:
        self._tabs["inbox"].set_class(bool(number), "unread").show_text(f"Inbox ({number})")

    def show_terminal(self, row: AgentRow | None, view: WorkerView, left_out: str, now: float) -> None:
        """`left_out` is what the agent's row has no room for."""
        self._preview.show(view.screen)
        if not row:
            caption = "No agent is selected"
        elif now <= view.good_until:
            caption = ": ".join(filter(None, (row["name"], left_out)))
        elif view.at:
            caption = f"NOT LIVE: {row['name']}, {wording.age(view.at, now)} ago"
        else:
            caption = f"{row['name']}: no screen"
        self._caption.show_text(one_line(caption))
        self._note.show_text(one_line(note(row, with_job=not row["done"]), 400) if row else "")
        self._show_last_message(row)

    def _show_last_message(self, row: AgentRow | None) -> None:
        """It stays once it is marked as seen, or it would go while it is being read."""
        if not (row and (row["done"] or (row["activity"] == "idle" and row["turn"] == self._turn_shown is not None))):
            self._turn_shown = None
            self._last_message.show_text("")
            return
        width, most = self.app.size.width, max((self.size.height - 1) // 2, 1)
        text = f"Done: {row['last_message'].strip()}" if row["last_message"] else "Done, with no message."
        lines = [line for line in wrapped(text, width) if line.strip()]
        self._turn_shown, self._is_all_shown = row["turn"], len(lines) <= most and len(text) < MAX_QUOTE
        if not self._is_all_shown:
            lines = lines[:most]
            lines[-1] = set_cell_size(lines[-1], max(width - len(_READ_ALL), 0)).rstrip() + _READ_ALL
        self._last_message.show_text("\n".join(lines))

    def show_listing(self, snapshot: TeamSnapshot) -> None:
        kind, fetched, was_empty = LISTINGS[self.page], snapshot.page == self.page, not self.listing.keys
        self._records = records = {kind.key(record): record for record in snapshot.listing} if fetched else {}
        empty = snapshot.listing_failure or kind.empty if fetched else ""
        self.listing.show(list(records), kind.heading, lambda key, width: kind.line(records[key], width), empty)
        if was_empty:
            self.listing.step(0)
        self._caption.show_text(one_line(kind.caption(self.selected_record)) if self.selected_record else "")
        self._note.show_text("")
        self._show_last_message(None)
