"""Shows an agent's last message whole, and decides when the owner has looked at it."""

from collections.abc import Awaitable, Callable

from textual.timer import Timer

from ...config.errors import UserError
from ...config.names import title
from ..client import turns
from ..client.status import AgentRow
from .background import carry_out
from .reader import TextDialog
from .runner import ActionRunner

LOOK = 3.0  # The owner who moves to an agent and stays this long has not merely passed over it.


class LastMessages:
    def __init__(self, runner: ActionRunner, turn_in_view: Callable[[], str | None]) -> None:
        """`turn_in_view` gives the finished turn whose whole message is on the screen."""
        self._runner, self._turn_in_view = runner, turn_in_view
        self._look: Timer | None = None

    def on_moved_to(self, row: AgentRow | None) -> None:
        """Only the owner's own moves count. A turn that ends under the selection may have had no reader."""

        def mark_if_still_there() -> None:
            if row and self._turn_in_view() == row["turn"]:
                self._mark_seen(row)

        if self._look:
            self._look.stop()
        self._look = self._runner.set_timer(LOOK, mark_if_still_there) if row and row["done"] else None

    def read(self, row: AgentRow, write_to: Callable[[str], Awaitable[None]]) -> None:
        name, app = row["name"], self._runner.app

        async def on_closed(wants_to_reply: bool | None) -> None:
            if wants_to_reply:
                await write_to(name)

        async def fetch_and_show() -> None:
            try:
                text = await carry_out(self._runner.config, lambda client: turns.last_message(client, name))
            except UserError as refusal:
                self._runner.refuse(refusal)
                return
            if len(app.screen_stack) == 1:
                text = text or "It finished its turn with no message."
                app.push_screen(TextDialog(f"{title(name)}'s last message", text, may_reply=True), on_closed)
                self._mark_seen(row)

        if row["turn"]:
            self._runner.run_worker(fetch_and_show(), group="last message", exclusive=True)
        else:
            self._runner.refuse(f"{title(name)} has not finished a turn yet.")

    def _mark_seen(self, row: AgentRow) -> None:
        if row["done"] and (turn := row["turn"]):
            self._runner.start(("seen", turn), "", lambda client: turns.mark_seen(client, row["name"], turn))
