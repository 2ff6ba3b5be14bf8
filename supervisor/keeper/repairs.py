"""Makes again what has been deleted under a running team, and says what that has cost."""

import contextlib
import logging
import os

from ...config import state_location
from ...config.paths import replace_link
from ...config.team import Team
from ...config.text import count
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest
from ..process.service import Service
from . import state_folder
from .keeper import Keeper
from .vanished_files import VanishedFiles, needed_files

log = logging.getLogger(__name__)


class Repairs:
    def __init__(self, service: Service, keeper: Keeper) -> None:
        self._service, self._keeper, self._paths = service, keeper, service.paths
        self._files = VanishedFiles()
        self._watched: Team | None = None
        self.socket_folder = os.readlink(self._paths.sockets_link)
        self.loss: CardRequest | None = None  # It stays until the owner dismisses it.
        self.failure: CardRequest | None = None

    def would_undo_deletion(self, team: Team) -> bool:
        """With its config and the state in it both gone, the project is being deleted."""
        is_inside = self._paths.state.startswith(f"{os.path.dirname(team.config)}/")
        return is_inside and _is_deleted(self._paths.lock("supervisor")) and _is_deleted(team.config)

    def tie_to_project(self, team: Team) -> None:
        """A deleted note is not made again at once, since that would get in the way of deleting the project."""
        if os.path.exists(team.config):
            with contextlib.suppress(OSError):
                state_location.record(team.config, self._paths.state)

    def step(self, team: Team, at_once: bool = False) -> str | None:
        """Returns a sentence for the history, if anything was made again."""
        if team is not self._watched:
            self._watch(team)
        if not (gone := self._files.look(at_once)):
            self.failure = None
            return None
        try:
            self._repair(team, gone)
        except OSError as error:
            self.fail(f"inview's files in {self._paths.state} were deleted, and cannot be made again: {error}.")
            return None
        if self._paths.team in gone and self._paths.lock("supervisor") in gone:
            self.loss = CardRequest(CardKind.STORAGE, None, _state_was_deleted(self._paths.state), subject="state")
        self.failure = None
        self._watch(team)
        news = f"Made {count(len(gone), 'deleted file')} again, such as {min(gone)}."
        log.warning("%s", news)
        return news

    def _watch(self, team: Team) -> None:
        self._watched = team
        self._files.watch(needed_files(self._paths, team))

    def _repair(self, team: Team, gone: dict[str, str | None]) -> None:
        paths = self._paths
        state_folder.make_state_dir(paths)
        if not os.path.islink(paths.sockets_link):
            replace_link(paths.sockets_link, self.socket_folder)
        state_folder.make_socket_folder(paths)
        state_folder.publish(paths, team)
        state_folder.install_shim(paths)
        self._service.renew_files()
        old, self.socket_folder = self.socket_folder, os.readlink(paths.sockets_link)
        self._keeper.restart(filter(None, gone.values()) if old == self.socket_folder else self._keeper.children)

    def fail(self, text: str) -> None:
        if not self.failure:
            log.warning("%s", text)
        self.failure = CardRequest(CardKind.SERVICE_DOWN, None, text, subject="state")


def _is_deleted(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:  # A disk that does not answer is no deletion.
        return isinstance(error, FileNotFoundError)
    return False


def _state_was_deleted(state: str) -> str:
    return (
        f"The team's state folder, {state}, was deleted while the team ran. inview has made it again from what its "
        "processes held, and restarted them. The logs are lost, and so are the spend and the place in its conversation "
        "of any agent that was not running. `inview mail` and `inview task list` show what was kept."
    )
