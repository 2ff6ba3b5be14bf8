"""The dashboard's screen. It draws each snapshot of the team, and hands each key to the part that it is for."""

import os
import time
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import HorizontalGroup
from textual.message import Message
from textual.widgets import Footer, Input

from ...config.errors import UserError
from ...config.names import title
from ...config.text import one_line
from ..client import actions, attention, wording
from ..client.card_actions import CardAction
from ..client.status import AgentRow
from . import agent_actions, banners, keys, timeline
from .agent_list import AgentList
from .agent_table import AgentTable
from .answering import Answerer
from .card_panel import CardPanel
from .card_queue import CardQueue, Request
from .last_messages import LastMessages
from .listings import LISTINGS
from .pages import PAGES, Pages
from .picker import Picker
from .poller import OnScreen, TeamPoller
from .presses import CLICK, Presses
from .probe import WorkerView
from .reader import TextDialog
from .runner import ActionRunner
from .widgets import PlainLabel
from .work_actions import WorkActions


class Dashboard(App[None]):
    TITLE = "inview top"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = ""
    CSS = """
    Screen { overflow: hidden; }
    #top PlainLabel { height: 1; width: auto; text-wrap: nowrap; text-overflow: ellipsis; }
    #top { text-style: bold; }
    #top #team { color: ansi_cyan; margin-right: 2; max-width: 30%; text-style: bold; }
    #top #headcount { width: 1fr; }
    #top #waiting { color: ansi_yellow; text-style: bold; margin: 0 1; }
    #stale { color: ansi_yellow; text-style: bold reverse; padding: 1 2; max-height: 6; }
    #warnings { color: ansi_yellow; text-style: bold; max-height: 4; }
    #agents { height: 3fr; min-height: 4; }
    #page { height: 2fr; min-height: 2; }
    .reading #page { height: 5fr; }
    .reading #agents { min-height: 2; }
    .full #agents { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    class Polled(Message):
        pass

    def __init__(self, config: str) -> None:
        super().__init__(ansi_color=True)  # This uses the terminal's palette, and with NO_COLOR not even greys.
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self.poller = TeamPoller(config, self._announce)
        self.agents, self.pages, self.queue = AgentList(), Pages(), CardQueue()
        self._presses = Presses()
        self._cards = CardPanel(self.queue, self._presses)
        self._runner = runner = ActionRunner(config, self.poller.hurry)
        self._answerer = Answerer(runner, self.queue, self._presses, lambda: bool(self._staleness()), self._draw)
        self._work = WorkActions(runner, lambda: list(self.agents.rows))
        self._last_messages = LastMessages(runner, lambda: self.pages.turn_in_view)
        self._labels = {id: PlainLabel(id=id) for id in ("headcount", "waiting", "as-of", "stale", "warnings")}
        self._scale = timeline.SCALES[0]
        self._drawn_at = self._detached_at = 0.0
        self._announced = self._was_stale = self._has_selected = False

    def compose(self) -> ComposeResult:
        labels, team = self._labels, os.path.basename(os.path.dirname(self._runner.config))
        heading = PlainLabel(f"inview {team}", "team"), labels["headcount"], labels["waiting"], labels["as-of"]
        yield HorizontalGroup(*heading, id="top")
        yield from (labels["stale"], labels["warnings"], self._cards, self.agents.find_bar, self.agents)
        yield from (self.pages, self._runner, Footer(compact=True))

    def on_mount(self) -> None:
        self.action_show_page("terminal")
        self.poller.start()
        self.set_interval(1, self._draw_if_poller_is_late)
        self.screen_change_signal.subscribe(self, lambda screen: self._draw())

    def on_unmount(self) -> None:
        self.poller.stop()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown) and not event.is_forwarded:
            if event.time < self._detached_at:  # It was typed before `attach` began, at a screen that has gone.
                return
            self._presses.record(event.key if isinstance(event, events.Key) else CLICK, event.time)
        await super().on_event(event)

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

    def _staleness(self) -> str | None:
        return banners.staleness(self.poller.latest, time.time())

    def _draw(self) -> None:
        if not self.is_running:
            return
        snapshot, now, labels, page = self.poller.latest, time.time(), self._labels, self.pages.page
        self._drawn_at = time.monotonic()
        stale, status = banners.staleness(snapshot, now), snapshot.status
        labels["stale"].show_text(stale or "")
        if self._was_stale and not stale:
            self._runner.say("Live again.")
        self._runner.clear_if_old()
        self._was_stale = bool(stale)
        if not status:
            return
        rows = banners.shown_rows(status["agents"], bool(stale))
        unread = snapshot.unread
        labels["headcount"].show_text(banners.headcount(rows))
        labels["waiting"].show_text(banners.waiting(rows, unread))
        labels["as-of"].show_text(f" {wording.clock(snapshot.at)}")
        labels["warnings"].show_text("\n".join(map(one_line, banners.warnings(status))))
        table = AgentTable({row["name"]: row for row in rows}, snapshot.worker_views, now, self._scale)
        self.queue.follow(status["cards"], table.rows, self._drawn_at)
        self._cards.show(bool(stale), page in keys.ONLY_ON["deny"])
        self.agents.show_table(table, page == "terminal")
        if rows and not self._has_selected:
            self._has_selected = True
            troubled = self.queue.front.agent if self.queue.front else None
            self.agents.select(troubled if troubled in table.rows else rows[0]["name"])
        self.pages.show_unread(unread)
        if page == "terminal":
            row, view = self.agents.selected_row, snapshot.worker_views.get(self.agents.selected, WorkerView())
            self.pages.show_terminal(row, view, table.left_out(row, self.agents.line_width) if row else "", now)
        else:
            self.pages.show_listing(snapshot)
        previewed = self.agents.selected if page == "terminal" else None
        names = dict.fromkeys(filter(None, (previewed, *map(str, self.agents.in_view))))
        self.poller.set_on_screen(OnScreen(tuple(names), previewed, page))

    # Moving about

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if len(self.screen_stack) > 1:  # The keys belong to the dialog.
            return action.startswith("focus_")
        if action == "enter_agent" and self.focused:  # Enter belongs to the Find box.
            return False
        return self.pages.page in keys.ONLY_ON.get(action, PAGES)

    def on_picker_moved(self) -> None:
        self._draw()

    def on_picker_clicked(self, event: Picker.Clicked) -> None:
        if event.picker is self.agents:
            self.action_show_page("terminal")
            self._on_owner_selected()
        elif event.twice:
            self.action_read()

    @property
    def _picker(self) -> Picker:
        return self.agents if self.pages.page == "terminal" else self.pages.listing

    def action_step(self, lines: int) -> None:
        self._picker.step(lines)
        if self._picker is self.agents:
            self._on_owner_selected()

    def _on_owner_selected(self) -> None:
        """The preview now shows this agent's dialog, so an answer must not go to another's."""
        self.queue.bring_to_front(self.queue.dialog_card_of(self.agents.selected))
        self._last_messages.on_moved_to(self.agents.selected_row)
        self._draw()

    def action_leap(self, pages: int) -> None:
        self.action_step(pages * max(len(self._picker.in_view), 1))

    def action_turn_page(self, by: int) -> None:
        self.action_show_page(PAGES[(PAGES.index(self.pages.page) + by) % len(PAGES)])

    def action_show_page(self, page: str) -> None:
        self.pages.turn_to(page)
        self.screen_stack[0].set_class(page != "terminal", "reading").set_focus(None)
        self.refresh_bindings()
        self._draw()

    def _select(self, name: str) -> None:
        if name in self.agents.rows:
            self.agents.preselect(name)
            self._draw()  # This lists it, even if Find would leave it out.
            self.agents.select(name)
        self._draw()

    def action_next_card(self, by: int) -> None:
        self.queue.turn(by)
        self._select(self.queue.front.agent if self.queue.front else "")

    def action_show_card(self, number: int) -> None:
        self.queue.bring_to_front(next((card for card in self.queue.cards if card.id == number), None))
        self.action_next_card(0)

    def action_next_agent(self) -> None:
        snapshot, selected = self.poller.latest, self.agents.selected
        if not (status := snapshot.status):
            return
        name = attention.next_after(status, selected)
        if not name and snapshot.unread and self.pages.page != "inbox":
            self.action_show_page("inbox")
        elif name := name or next(iter(attention.needing_the_owner(status)), None):
            self.queue.bring_to_front(next((card for card in self.queue.cards if card.agent == name), None))
            self.action_show_page("terminal")
            self._select(name)
            self._last_messages.on_moved_to(self.agents.selected_row)
        else:
            self._runner.say("No agent has a card, waits at a dialog or is done.")

    def action_fill(self) -> None:
        self.screen.toggle_class("full")

    def action_zoom(self) -> None:
        self._scale = timeline.SCALES[(timeline.SCALES.index(self._scale) + 1) % len(timeline.SCALES)]
        self._draw()

    def action_find(self) -> None:
        self.agents.find_bar.display = True
        self.screen.remove_class("full").set_focus(self.agents.find_bar.box)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self.agents.find_bar.box:
            self.agents.select_a_match()
            self.queue.bring_to_front(self.queue.dialog_card_of(self.agents.selected))
            self._draw()

    def on_input_submitted(self) -> None:
        self.screen.set_focus(None)

    def action_reset(self) -> None:
        self.agents.find_bar.close()
        self._runner.say("")
        self.screen.remove_class("full")
        self.action_show_page("terminal")

    def action_help(self) -> None:
        self.push_screen(TextDialog("Keys", keys.HELP))

    # Cards

    def action_allow(self) -> None:
        self._answerer.on_answer_key(allow=True)

    def action_deny(self) -> None:
        self._answerer.on_answer_key(allow=False)

    def action_deny_with_reason(self) -> None:
        self._answerer.deny_with_reason()

    def action_read_card(self) -> None:
        if (card := self.queue.front) and card.dialog and card.dialog["quote"]:
            self._answerer.review(Request(card.agent, card.dialog, is_all_shown=False))
        elif card:
            self.push_screen(TextDialog(f"Card {card.id}", card.record["text"]))

    def action_card(self, digit: int) -> None:
        try:
            card, action = self.queue.action_at(digit, self._presses.last)
        except UserError as refusal:
            self._runner.refuse(refusal)
            return
        match action:
            case CardAction.DISMISS:
                description = f"Dismiss card {card.id}"
                self._runner.start((action, card.id), description, lambda client: actions.dismiss(client, card.id))
            case CardAction.SHOW_MAIL:
                self.action_show_page("mail")
            case CardAction.SHOW_TASKS:
                self.action_show_page("tasks")
            case CardAction.ATTACH:
                self._hand_over_terminal(self.agents.rows[card.agent])
            case _:
                agent_actions.act(self._runner, action.name.lower(), self.agents.rows[card.agent], is_remedy=True)

    # Agents

    def action_agent(self, verb: str) -> None:
        if not (row := self.agents.selected_row):
            self._runner.refuse("No agent is selected, so nothing was done.")
        elif verb == "attach":
            self._hand_over_terminal(row)
        elif verb == "read":
            self._last_messages.read(row, self._work.send)
        else:
            agent_actions.act(self._runner, verb, row)

    def action_enter_agent(self) -> None:
        if not self._presses.is_repeated:  # The Enter before it has closed a form.
            self.action_agent("attach")

    def _hand_over_terminal(self, row: AgentRow) -> None:
        self.poller.set_on_screen(OnScreen())
        ended_on = agent_actions.attach(self._runner, row)
        self._detached_at = time.monotonic()
        self.queue.forget_what_was_shown()
        self._select(ended_on or "")
        self.queue.bring_to_front(self.queue.dialog_card_of(ended_on))

    # Mail and tasks

    def action_read(self) -> None:
        page, record = self.pages.page, self.pages.selected_record
        if record and page == "inbox":
            self._work.read_inbox(record)
        elif record:
            self.push_screen(TextDialog(title(page), LISTINGS[page].in_full(record)))

    async def action_send(self) -> None:
        await self._work.send(self.agents.selected or "")

    async def action_reply(self) -> None:
        if mail := self.pages.selected_record:
            await self._work.reply(mail)

    async def action_add_task(self) -> None:
        await self._work.add_task()

    async def action_assign_task(self) -> None:
        if task := self.pages.selected_record:
            await self._work.assign_task(task, self.agents.selected or "")

    async def action_finish_task(self) -> None:
        if task := self.pages.selected_record:
            await self._work.finish_task(task)

    def action_cancel_mail(self) -> None:
        if mail := self.pages.selected_record:
            self._work.take_back("mail", mail)

    def action_remove_task(self) -> None:
        if task := self.pages.selected_record:
            self._work.take_back("task", task)
