"""The dashboard's screen and keys."""

import contextlib
import os
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.message import Message
from textual.widgets import Footer, Input

from ...config.errors import UserError
from ...config.names import fold, title
from ...config.text import one_line
from ..attach.attachment import attach_terminal
from ..client import actions, wording
from ..client.card_actions import CardAction
from ..client.client import Client
from ..client.status import AgentRow
from ..storage.records import TaskRecord
from . import banners, forms, keys, timeline
from .agent_table import AgentTable
from .background import ClientCall, carry_out, explain
from .card_panel import CardPanel
from .dialogs import ConfirmDialog, FormDialog, TextDialog
from .listings import LISTINGS
from .picker import Picker
from .poller import OnScreen, TeamPoller
from .preview import Preview
from .probe import WorkerView
from .widgets import KeyButton, PlainLabel

PAGES = ("terminal", *LISTINGS)
_MESSAGE_SECONDS = 8.0
_VERBS: dict[str, Callable[[Client, str], str]] = {
    "restart": actions.restart,
    "pause": actions.pause,
    "resume": actions.resume,
    "stop": actions.stop,
    "wake": actions.wake,
}
_CARD_VERBS = {
    CardAction.RESTART: "restart",
    CardAction.ATTACH: "attach",
    CardAction.PAUSE: "pause",
    CardAction.RESUME: "resume",
}
_ASK_FIRST = {
    "restart": "Whatever it is doing is interrupted. It continues the same conversation.",
    "stop": "Whatever it is doing is interrupted, and its mail is held until you restart it.",
    "wake": "The wake line and Enter are typed now, whatever its screen shows.",
}


class Dashboard(App[None]):
    TITLE = "inview top"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = "Dialog VerticalScroll"
    CSS = """
    #top PlainLabel { height: 1; width: auto; text-wrap: nowrap; text-overflow: ellipsis; }
    #top { text-style: bold; }
    #top #team { color: ansi_cyan; margin-right: 2; max-width: 30%; text-style: bold; }
    #top #headcount { width: 1fr; }
    #stale { color: ansi_yellow; text-style: bold reverse; padding: 1 2; max-height: 6; }
    #warnings { color: ansi_yellow; text-style: bold; max-height: 4; }
    #agents { height: 3fr; min-height: 2; }
    #page { height: 2fr; min-height: 2; }
    .reading #page { height: 5fr; }
    .full #agents { display: none; }
    #tabs { hatch: horizontal ansi_bright_black; }
    #tabs KeyButton { margin: 0 0 0 1; padding: 0 1; text-style: none; }
    #tabs KeyButton.shown { text-style: bold reverse; }
    #caption { width: auto; max-width: 50%; height: 1; margin-left: 1; padding: 0 1; }
    #caption { text-wrap: nowrap; text-overflow: ellipsis; }
    Preview, #listing { height: 1fr; }
    #find { display: none; }
    #find PlainLabel { width: auto; color: ansi_cyan; text-style: bold; }
    #find Input { width: 1fr; }
    #message { text-style: bold; max-height: 3; }
    #message.refused { color: ansi_red; }
    """
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    class Polled(Message):
        pass

    def __init__(self, config: str) -> None:
        super().__init__(ansi_color=True)  # This uses the terminal's palette, and with NO_COLOR not even greys.
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self.poller = TeamPoller(config, self._announce)
        self.page = "terminal"
        self.agents, self.listing, self.cards = Picker("agents"), Picker("listing"), CardPanel()
        self._config = config
        self._rows: dict[str, AgentRow] = {}
        self._records: dict[Hashable, Any] = {}
        self._preview = Preview()
        self._find = Input(placeholder="name, sight or activity", compact=True)
        self._find_bar = HorizontalGroup(PlainLabel("Find: "), self._find, id="find")
        self._labels = {
            id: PlainLabel(id=id) for id in ("headcount", "as-of", "stale", "warnings", "caption", "message")
        }
        self._tabs = {page: KeyButton(title(page), f"app.show_page('{page}')", f"tab-{page}") for page in PAGES}
        self._scale = timeline.SCALES[0]
        self._drafts: dict[Hashable, str] = {}
        self._under_way: set[Hashable] = set()
        self._message_at = self._drawn_at = 0.0
        self._announced = self._was_stale = self._has_selected = False

    def compose(self) -> ComposeResult:
        labels, team = self._labels, os.path.basename(os.path.dirname(self._config))
        yield HorizontalGroup(PlainLabel(f"inview {team}", "team"), labels["headcount"], labels["as-of"], id="top")
        yield from (labels["stale"], labels["warnings"], self.cards, self._find_bar, self.agents)
        tabs = HorizontalGroup(*self._tabs.values(), labels["caption"], id="tabs")
        yield Vertical(tabs, self._preview, self.listing, id="page")
        yield labels["message"]
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._find.cursor_blink = False
        self.action_show_page("terminal")
        self.poller.start()
        self.set_interval(1, self._draw_if_poller_is_late)

    def on_unmount(self) -> None:
        self.poller.stop()

    # Drawing

    def _announce(self) -> None:
        if not self._announced:  # Nothing piles up while the owner is attached.
            self._announced = True
            self.post_message(self.Polled())

    def on_dashboard_polled(self) -> None:
        self._announced = False
        self._draw()

    def _draw_if_poller_is_late(self) -> None:
        if time.monotonic() - self._drawn_at > 1.5:
            self._draw()

    def _draw(self) -> None:
        if not self.is_running:
            return
        snapshot, now, labels = self.poller.latest, time.time(), self._labels
        self._drawn_at = time.monotonic()
        stale, status = banners.staleness(snapshot, now), snapshot.status
        labels["stale"].show_text(stale or "")
        if self._was_stale and not stale:
            self._show_message("Live again.")
        elif self._drawn_at - self._message_at > _MESSAGE_SECONDS and not self._under_way:
            labels["message"].show_text("")
        self._was_stale = bool(stale)
        if not status:
            return
        rows = banners.shown_rows(status["agents"], bool(stale))
        self._rows = {row["name"]: row for row in rows}
        labels["headcount"].show_text(banners.headcount(rows))
        labels["as-of"].show_text(f" {wording.clock(snapshot.at)}")
        labels["warnings"].show_text("\n".join(map(one_line, banners.warnings(status))))
        self.cards.show(status["cards"], self._rows, now, bool(stale))
        self._draw_agents(now)
        if self.page == "terminal":
            self._draw_preview(now)
        else:
            self._draw_listing()
        self._report_on_screen()

    def _matches(self, row: AgentRow) -> bool:
        return fold(self._find.value) in fold(f"{row['name']} {wording.in_words(row['sight'])} {row['activity']}")

    def _draw_agents(self, now: float) -> None:
        agents, table = self.agents, AgentTable(self._rows, self.poller.latest.worker_views, now, self._scale)
        names = [name for name, row in self._rows.items() if name == agents.selected or self._matches(row)]
        agents.show(names, table.heading, table.line, "No agent matches.", self.page == "terminal")
        agents.styles.max_height = max(len(names), 1) + 1
        if names and not self._has_selected:
            self._has_selected = True
            troubled = self.cards.card["agent"] if self.cards.card else None
            agents.select(troubled if troubled in names else names[0])

    def _draw_preview(self, now: float) -> None:
        name = self.agents.selected
        view = self.poller.latest.worker_views.get(name, WorkerView())
        self._preview.show(view.screen)
        if not name:
            caption = "No agent is selected"
        elif now > view.good_until:
            caption = f"NOT LIVE: {name}, {wording.age(view.at, now)} ago" if view.at else f"{name}: no screen"
        else:
            caption = ": ".join(filter(None, (name, wording.row_note(self._rows[name], reason_in_words=True))))
        self._labels["caption"].show_text(one_line(caption))

    def _draw_listing(self) -> None:
        snapshot, kind = self.poller.latest, LISTINGS[self.page]
        fetched, was_empty = snapshot.page == self.page, not self.listing.keys
        self._records = records = {kind.key(record): record for record in snapshot.listing} if fetched else {}
        empty = snapshot.listing_failure or kind.empty if fetched else ""
        self.listing.show(list(records), kind.heading, lambda key, width: kind.line(records[key], width), empty)
        if was_empty:
            self.listing.step(0)
        selected = records.get(self.listing.selected)
        self._labels["caption"].show_text(one_line(kind.caption(selected)) if selected else "")

    def _report_on_screen(self) -> None:
        previewed = self.agents.selected if self.page == "terminal" else None
        names = dict.fromkeys(filter(None, (previewed, *map(str, self.agents.in_view))))
        self.poller.set_on_screen(OnScreen(tuple(names), previewed, self.page))

    def _show_message(self, text: str, refused: bool = False) -> None:
        self._message_at = time.monotonic()
        self._labels["message"].set_class(refused, "refused").show_text(f"✗ {text}" if refused else text)

    # Moving about

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if len(self.screen_stack) > 1:  # The keys belong to the dialog.
            return action.startswith("focus_")
        return self.page in keys.ONLY_ON.get(action, PAGES)

    def on_picker_moved(self) -> None:
        self._draw()

    def on_picker_clicked(self, event: Picker.Clicked) -> None:
        if event.picker is self.agents:
            self.action_show_page("terminal")
        elif event.twice:
            self.action_read()

    @property
    def _picker(self) -> Picker:
        return self.agents if self.page == "terminal" else self.listing

    def action_step(self, lines: int) -> None:
        self._picker.step(lines)

    def action_leap(self, pages: int) -> None:
        self._picker.step(pages * max(len(self._picker.in_view), 1))

    def action_turn_page(self, by: int) -> None:
        self.action_show_page(PAGES[(PAGES.index(self.page) + by) % len(PAGES)])

    def action_show_page(self, page: str) -> None:
        if page != self.page:
            self.listing.clear()
        self.page, main = page, self.screen_stack[0]
        self._preview.display, self.listing.display = page == "terminal", page != "terminal"
        for name, tab in self._tabs.items():
            tab.set_class(name == page, "shown")
        main.set_class(page != "terminal", "reading").set_focus(None)
        self.refresh_bindings()
        self._draw()

    def action_next_card(self, by: int) -> None:
        self.cards.turn(by, self._rows)
        if self.cards.card and (name := self.cards.card["agent"]) in self._rows:
            self.agents.preselect(name)
            self._draw()  # This lists the selected agent, even if Find would leave it out.
            self.agents.select(name)
        self._draw()

    def action_fill(self) -> None:
        self.screen.toggle_class("full")

    def action_zoom(self) -> None:
        self._scale = timeline.SCALES[(timeline.SCALES.index(self._scale) + 1) % len(timeline.SCALES)]
        self._draw()

    def action_find(self) -> None:
        self._find_bar.display = True
        self.screen.remove_class("full").set_focus(self._find)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._find:
            found = [name for name, row in self._rows.items() if self._matches(row)]
            if self.agents.selected not in found:
                self.agents.preselect(found[0] if found else None)
            self._draw()
            self.call_after_refresh(self.agents.select, self.agents.selected)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(None)

    def action_reset(self) -> None:
        self._find.value, self._find_bar.display = "", False
        self._labels["message"].show_text("")
        self.screen.remove_class("full")
        self.action_show_page("terminal")

    def action_help(self) -> None:
        self.push_screen(TextDialog("Keys", keys.HELP))

    def action_read_card(self) -> None:
        if card := self.cards.card:
            self.push_screen(TextDialog(f"Card {card['id']}", card["text"]))

    def action_read(self) -> None:
        if record := self._records.get(self.listing.selected):
            self.push_screen(TextDialog(title(self.page), LISTINGS[self.page].in_full(record)))

    # Acting

    def action_card(self, digit: int) -> None:
        try:
            card, action = self.cards.aimed_at(digit)
        except UserError as refusal:
            self._show_message(str(refusal), refused=True)
            return
        number, name = card["id"], card["agent"] or ""
        match action:
            case CardAction.DISMISS:
                self._start((action, number), f"Dismiss card {number}", lambda client: actions.dismiss(client, number))
            case CardAction.SHOW_MAIL:
                self.action_show_page("mail")
            case CardAction.SHOW_TASKS:
                self.action_show_page("tasks")
            case CardAction.WAKE:
                self._confirm_and_act("wake", name)
            case _:
                self._act(_CARD_VERBS[action], name)

    def action_agent(self, verb: str) -> None:
        if not (name := self.agents.selected):
            self._show_message("No agent is selected, so nothing was done.", refused=True)
            return
        needs_it = verb == "restart" and self._rows[name]["sight"] in ("out_of_sight", "down", "stopped")
        if verb in _ASK_FIRST and not needs_it:
            self._confirm_and_act(verb, name)
        else:
            self._act(verb, name)

    def _confirm_and_act(self, verb: str, name: str) -> None:
        def on_answer(agreed: bool | None) -> None:
            if agreed:
                self._act(verb, name)

        self.push_screen(ConfirmDialog(f"{title(verb)} {title(name)}?", _ASK_FIRST[verb]), on_answer)

    def _act(self, verb: str, name: str) -> None:
        if verb == "attach":
            self._hand_over_terminal(name)
        else:
            self._start((verb, name), f"{title(verb)} {title(name)}", lambda client: _VERBS[verb](client, name))

    def _hand_over_terminal(self, name: str) -> None:
        self.poller.set_on_screen(OnScreen())
        try:
            with contextlib.closing(Client(self._config)) as client, self.suspend():
                try:  # An error that left this block would leave the dashboard suspended.
                    ending = attach_terminal(client, name).why, False
                except (UserError, OSError) as error:
                    ending = explain(error), True
        except SuspendNotSupported:
            ending = f"This display cannot attach. In a terminal: `inview attach {name}`", True
        self._show_message(*ending)
        self._draw()

    @work
    async def _start(self, key: Hashable, description: str, call: ClientCall) -> None:
        """A second press does nothing while the action with the same `key` is under way."""
        if key in self._under_way:
            return
        self._under_way.add(key)
        self._show_message(f"{description} …")
        try:
            await self._carry_out(call)
        except UserError as refusal:
            self._show_message(str(refusal), refused=True)
        finally:
            self._under_way.remove(key)

    async def _carry_out(self, call: ClientCall) -> None:
        self._show_message(await carry_out(self._config, call))
        self.poller.hurry()

    # Forms

    async def _open_form(
        self, key: Hashable, heading: str, act: Callable[[Client, str, str], str], to: str | None, label: str | None
    ) -> None:
        """Text that is refused or cancelled is kept under `key`, for when the same form is opened again."""

        async def submit(to: str, text: str) -> None:
            await self._carry_out(lambda client: act(client, to, text))

        keep_draft = partial(self._drafts.__setitem__, key)
        draft = self._drafts.get(key, "")
        await self.push_screen(FormDialog(heading, submit, list(self._rows), to, label, draft, keep_draft))

    async def action_send(self) -> None:
        await self._open_form("send", "Send mail", forms.send, self.agents.selected or "", "Text")

    async def action_add_task(self) -> None:
        await self._open_form("add", "Add a task, for an agent or for nobody yet", forms.add_task, "", "Text")

    def _selected_task(self) -> TaskRecord | None:
        return self._records.get(self.listing.selected)

    async def action_assign_task(self) -> None:
        if task := self._selected_task():
            heading = f"Give task {task['id']}: {one_line(task['text'], 50)}"
            assign = partial(forms.assign_task, task["id"])
            await self._open_form(("assign", task["id"]), heading, assign, self.agents.selected or "", None)

    async def action_finish_task(self) -> None:
        if task := self._selected_task():
            heading = f"Finish task {task['id']}: {one_line(task['text'], 50)}"
            finish = partial(forms.finish_task, task["id"])
            await self._open_form(("finish", task["id"]), heading, finish, None, "Result, if any")
