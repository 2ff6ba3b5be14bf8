"""The dashboard's screen and keys."""

import contextlib
import os
import time
from collections.abc import Callable, Hashable
from typing import ClassVar

from textual import work
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.message import Message
from textual.widgets import Footer, Input

from ...config.errors import UserError
from ...config.names import fold, title
from ...config.text import one_line
from ..cli.attach import attach_terminal
from ..client import actions
from ..client.client import Client, Json
from . import health, keys, orders, tables, timeline
from .cards import CardPanel
from .dialogs import Confirm, Form, Reader
from .feed import Feed, Interest, explain
from .picker import Picker
from .preview import Preview
from .probe import Glimpse
from .widgets import Chip, Words

PAGES = ("terminal", *tables.LISTINGS)
_SAID_FOR = 8.0
_VERBS: dict[str, Callable[[Client, str], str]] = {
    "restart": actions.restart,
    "pause": actions.pause,
    "resume": actions.resume,
    "stop": actions.stop,
    "wake": actions.wake,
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
    #top Words { height: 1; width: auto; text-wrap: nowrap; text-overflow: ellipsis; }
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
    #tabs Chip { margin: 0 0 0 1; padding: 0 1; text-style: none; }
    #tabs Chip.shown { text-style: bold reverse; }
    #caption { width: auto; max-width: 50%; height: 1; margin-left: 1; padding: 0 1; }
    #caption { text-wrap: nowrap; text-overflow: ellipsis; }
    Preview, #listing { height: 1fr; }
    #find { display: none; }
    #find Words { width: auto; color: ansi_cyan; text-style: bold; }
    #find Input { width: 1fr; }
    #said { text-style: bold; max-height: 3; }
    #said.refused { color: ansi_red; }
    """
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    class Fed(Message):
        pass

    def __init__(self, config: str) -> None:
        super().__init__(ansi_color=True)  # the terminal's own colours, or with NO_COLOR none, where greys would come
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self.feed = Feed(config, self._announce)
        self.page = "terminal"
        self.agents, self.listing, self.cards = Picker("agents"), Picker("listing"), CardPanel()
        self._config = config
        self._rows: dict[str, Json] = {}
        self._records: dict[Hashable, Json] = {}
        self._preview = Preview()
        self._find = Input(placeholder="name, sight or activity", compact=True)
        self._find_bar = HorizontalGroup(Words("Find: "), self._find, id="find")
        self._words = {id: Words(id=id) for id in ("headcount", "as-of", "stale", "warnings", "caption", "said")}
        self._tabs = {page: Chip(title(page), f"app.show_page('{page}')", f"tab-{page}") for page in PAGES}
        self._scale = timeline.SCALES[0]
        self._drafts: dict[str, str] = {}
        self._under_way: set[str] = set()
        self._said_at = self._drawn_at = 0.0
        self._announced = self._was_stale = self._has_selected = False

    def compose(self) -> ComposeResult:
        words, team = self._words, os.path.basename(os.path.dirname(self._config))
        yield HorizontalGroup(Words(f"inview {team}", "team"), words["headcount"], words["as-of"], id="top")
        yield from (words["stale"], words["warnings"], self.cards, self._find_bar, self.agents)
        tabs = HorizontalGroup(*self._tabs.values(), words["caption"], id="tabs")
        yield Vertical(tabs, self._preview, self.listing, id="page")
        yield words["said"]
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._find.cursor_blink = False
        self.action_show_page("terminal")
        self.feed.start()
        self.set_interval(1, self._draw_if_unfed)

    def on_unmount(self) -> None:
        self.feed.stop()

    # Drawing

    def _announce(self) -> None:
        if not self._announced:  # Nothing piles up while the owner is attached.
            self._announced = True
            self.post_message(self.Fed())

    def on_dashboard_fed(self) -> None:
        self._announced = False
        self._draw()

    def _draw_if_unfed(self) -> None:
        if time.monotonic() - self._drawn_at > 1.5:
            self._draw()

    def _draw(self) -> None:
        if not self.is_running:
            return
        snapshot, now, words = self.feed.latest, time.time(), self._words
        self._drawn_at = time.monotonic()
        stale, status = health.staleness(snapshot, now), snapshot.status
        words["stale"].say(stale or "")
        if self._was_stale and not stale:
            self._say("Live again.")
        elif self._drawn_at - self._said_at > _SAID_FOR and not self._under_way:
            words["said"].say("")
        self._was_stale = bool(stale)
        if not status:
            return
        rows = health.believable(status["agents"], bool(stale))
        self._rows = {row["name"]: row for row in rows}
        words["headcount"].say(health.headcount(rows))
        words["as-of"].say(f" {tables.clock(snapshot.at)}")
        words["warnings"].say("\n".join(map(one_line, health.warnings(status))))
        self.cards.show(status["cards"], self._rows, now, bool(stale))
        self._draw_agents(now)
        if self.page == "terminal":
            self._draw_preview(now)
        else:
            self._draw_listing()
        self._state_interest()

    def _matches(self, row: Json) -> bool:
        return fold(self._find.value) in fold(f"{row['name']} {row['sight'].replace('_', ' ')} {row['activity']}")

    def _draw_agents(self, now: float) -> None:
        agents, table = self.agents, tables.AgentTable(self._rows, self.feed.latest.glimpses, now, self._scale)
        names = [name for name, row in self._rows.items() if name == agents.selected or self._matches(row)]
        agents.show(names, table.heading, table.line, "No agent matches.", self.page == "terminal")
        agents.styles.max_height = max(len(names), 1) + 1
        if names and not self._has_selected:
            self._has_selected, troubled = True, self.cards.card and self.cards.card["agent"]
            agents.select(troubled if troubled in names else names[0])

    def _draw_preview(self, now: float) -> None:
        name = self.agents.selected
        glimpse = self.feed.latest.glimpses.get(name, Glimpse())
        self._preview.show(glimpse.screen)
        if not name:
            caption = "No agent is selected"
        elif now > glimpse.good_until:
            caption = f"NOT LIVE: {name}, {tables.age(glimpse.at, now)} ago" if glimpse.at else f"{name}: no screen"
        else:
            caption = ": ".join(filter(None, (name, tables.note(self._rows[name]))))
        self._words["caption"].say(one_line(caption))

    def _draw_listing(self) -> None:
        snapshot, kind = self.feed.latest, tables.LISTINGS[self.page]
        fetched, was_empty = snapshot.page == self.page, not self.listing.keys
        self._records = records = {kind.key(record): record for record in snapshot.listing} if fetched else {}
        empty = snapshot.listing_failure or kind.empty if fetched else ""
        self.listing.show(list(records), kind.heading, lambda key, width: kind.line(records[key], width), empty)
        if was_empty:
            self.listing.step(0)
        self._words["caption"].say(one_line(records.get(self.listing.selected, {}).get("why") or ""))

    def _state_interest(self) -> None:
        previewed = self.agents.selected if self.page == "terminal" else None
        names = dict.fromkeys(filter(None, (previewed, *map(str, self.agents.in_view))))
        self.feed.want(Interest(tuple(names), previewed, self.page))

    def _say(self, text: str, refused: bool = False) -> None:
        self._said_at = time.monotonic()
        self._words["said"].set_class(refused, "refused").say(f"{'✗ ' * refused}{text}")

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
            self.listing.keys, self.listing.selected = (), None
        self.page, main = page, self.screen_stack[0]
        self._preview.display, self.listing.display = page == "terminal", page != "terminal"
        for name, tab in self._tabs.items():
            tab.set_class(name == page, "shown")
        main.set_class(page != "terminal", "reading").set_focus(None)
        self.refresh_bindings()
        self._draw()

    def action_next_card(self, by: int) -> None:
        self.cards.turn(by, self._rows)
        if self.cards.card and self.cards.card["agent"] in self._rows:
            self.agents.selected = name = self.cards.card["agent"]
            self._draw()  # which lists the agent, whatever is being looked for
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
                self.agents.selected = found[0] if found else None
            self._draw()
            self.call_after_refresh(self.agents.select, self.agents.selected)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(None)

    def action_reset(self) -> None:
        self._find.value, self._find_bar.display = "", False
        self._words["said"].say("")
        self.screen.remove_class("full")
        self.action_show_page("terminal")

    def action_help(self) -> None:
        self.push_screen(Reader("Keys", keys.HELP))

    def action_read_card(self) -> None:
        if card := self.cards.card:
            self.push_screen(Reader(f"Card {card['id']}", card["text"]))

    def action_read(self) -> None:
        if record := self._records.get(self.listing.selected):
            self.push_screen(Reader(title(self.page), tables.LISTINGS[self.page].in_full(record)))

    # Acting

    def action_card(self, verb: str) -> None:
        try:
            card = self.cards.aimed_at()
        except UserError as refusal:
            self._say(str(refusal), refused=True)
            return
        if verb == "dismiss":
            self._order(f"Dismiss card {card['id']}", lambda client: actions.dismiss(client, card["id"]))
        elif card["agent"] in self._rows:
            self._act("resume" if verb == "pause" and self.cards.paused else verb, card["agent"])
        else:
            self._say("This card is not about one agent.", refused=True)

    def action_agent(self, verb: str) -> None:
        if not (name := self.agents.selected):
            self._say("No agent is selected, so nothing was done.", refused=True)
            return
        needs_it = verb == "restart" and self._rows[name]["sight"] in ("out_of_sight", "down", "stopped")
        if verb in _ASK_FIRST and not needs_it:
            question = Confirm(f"{title(verb)} {title(name)}?", _ASK_FIRST[verb])
            self.push_screen(question, lambda agreed: self._act(verb, name) if agreed else None)
        else:
            self._act(verb, name)

    def _act(self, verb: str, name: str) -> None:
        if verb == "attach":
            self._hand_over_terminal(name)
        else:
            self._order(f"{title(verb)} {title(name)}", lambda client: _VERBS[verb](client, name))

    def _hand_over_terminal(self, name: str) -> None:
        self.feed.want(Interest())
        try:
            with contextlib.closing(Client(self._config)) as client, self.suspend():
                try:  # An error that left this block would leave the dashboard suspended.
                    ending = attach_terminal(client, name), False
                except (UserError, OSError) as error:
                    ending = explain(error), True
        except SuspendNotSupported:
            ending = f"This display cannot attach. In a terminal: `inview attach {name}`", True
        self._say(*ending)
        self._draw()

    @work
    async def _order(self, what: str, order: orders.Order) -> None:
        if what in self._under_way:
            return
        self._under_way.add(what)
        self._say(f"{what} …")
        try:
            await self._carry_out(order)
        except UserError as refusal:
            self._say(str(refusal), refused=True)
        finally:
            self._under_way.remove(what)

    async def _carry_out(self, order: orders.Order) -> None:
        self._say(await orders.carry_out(self._config, order))
        self.feed.hurry()

    async def _ask(
        self, heading: str, order: Callable[[Client, str, str], str], to: str | None, text: str | None
    ) -> None:
        async def submit(to: str, text: str) -> None:
            await self._carry_out(lambda client: order(client, to, text))

        await self.push_screen(Form(heading, submit, list(self._rows), to, text, self._drafts))

    async def action_send(self) -> None:
        await self._ask("Send mail", orders.send, self.agents.selected or "", "Text")

    async def action_add_task(self) -> None:
        await self._ask("Add a task, for an agent or for nobody yet", orders.add_task, "", "Text")

    async def action_assign_task(self) -> None:
        if task := self._records.get(self.listing.selected):

            def assign(client: Client, to: str, _: str) -> str:
                return actions.task(client, "assign", id=task["id"], to=client.agent(to))

            await self._ask(
                f"Give task {task['id']}: {one_line(task['text'], 50)}", assign, self.agents.selected or "", None
            )

    async def action_finish_task(self) -> None:
        if task := self._records.get(self.listing.selected):

            def finish(client: Client, _: str, result: str) -> str:
                return actions.task(client, "done", id=task["id"], text=result)

            await self._ask(f"Finish task {task['id']}: {one_line(task['text'], 50)}", finish, None, "Result, if any")
