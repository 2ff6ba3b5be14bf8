"""The list of agents, and the box that finds among them."""

from textual.containers import HorizontalGroup
from textual.widgets import Input

from ...config.names import fold
from ..client import wording
from ..client.status import AgentRow
from .agent_table import AgentTable
from .picker import Picker
from .widgets import PlainLabel


class FindBar(HorizontalGroup):
    DEFAULT_CSS = """
    FindBar { display: none; }
    FindBar PlainLabel { width: auto; color: ansi_cyan; text-style: bold; }
    FindBar Input { width: 1fr; }
    """

    def __init__(self) -> None:
        self.box = Input(placeholder="name, sight, activity, engine or branch", compact=True, id="find")
        super().__init__(PlainLabel("Find: "), self.box)

    def on_mount(self) -> None:
        self.box.cursor_blink = False

    def close(self) -> None:
        self.box.value, self.display = "", False

    def matches(self, row: AgentRow) -> bool:
        words = (row["name"], wording.in_words(wording.shown_sight(row)), row["activity"], wording.activity_word(row))
        return fold(self.box.value) in fold(" ".join((*words, row["engine"], row["branch"] or "")))


class AgentList(Picker):
    def __init__(self) -> None:
        super().__init__("agents")
        self.find_bar = FindBar()
        self.rows: dict[str, AgentRow] = {}

    @property
    def selected_row(self) -> AgentRow | None:
        return self.rows.get(self.selected)

    def show_table(self, table: AgentTable, active: bool) -> None:
        """The selected agent is listed even if Find would leave it out."""
        self.rows = table.rows
        names = [name for name, row in self.rows.items() if name == self.selected or self.find_bar.matches(row)]
        self.show(names, table.heading, table.line, "No agent matches.", active)
        self.styles.max_height = max(len(names), 1) + 1

    def select_a_match(self) -> None:
        found = [name for name, row in self.rows.items() if self.find_bar.matches(row)]
        if self.selected not in found:
            self.preselect(found[0] if found else None)
        self.call_after_refresh(lambda: self.select(self.selected))
