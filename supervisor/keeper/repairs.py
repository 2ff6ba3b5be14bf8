"""Makes again what has been deleted under a running team, and says what that has cost."""

import logging
import os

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
        self.project_is_gone = False

    def step(self, team: Team, at_once: bool = False) -> str | None:
        """Returns a sentence for the history, if anything was made again."""
        if team is not self._watched:
            self._watch(team)
        if not (gone := self._files.look(at_once)):
            self.failure, self.project_is_gone = None, False
            return None
        state_is_gone, project = self._paths.lock("supervisor") in gone, os.path.dirname(team.config)
        self.project_is_gone = state_is_gone and not os.path.isdir(project)
        if self.project_is_gone:
            self.fail(f"{project} and its team's state have been deleted, so inview is stopping the team.")
            return None
        try:
            self._repair(team, gone)
        except OSError as error:
            self.fail(f"inview's files in {self._paths.state} were deleted, and cannot be made again: {error}.")
            return None
        if self._paths.team in gone and state_is_gone:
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


def _state_was_deleted(state: str) -> str:
    return (
        f"The team's state folder, {state}, was deleted while the team ran. inview has made it again from what its "
        "processes held, and restarted them. The logs are lost, and so are the spend and the place in its conversation "
        "of any agent that was not running. `inview mail` and `inview task list` show what was kept."
    )
