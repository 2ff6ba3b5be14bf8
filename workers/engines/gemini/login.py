"""Keeps one Google login for the owner and the agent. Gemini CLI saves it by renaming, which replaces the link."""

import hashlib
import json
from pathlib import Path

from ....config.paths import replace_file
from ..common.settings import read_json
from .moves import Mover, copy_over, replace_link
from .paths import GeminiPaths

LOGIN = "oauth_creds.json"


class Login:
    """A login that inview has never seen was made at the agent's terminal. Any other is only a refreshed token."""

    def __init__(self, paths: GeminiPaths, mover: Mover) -> None:
        self._paths, self._mover = paths, mover
        self._agents, self._owners = paths.agent_config / LOGIN, paths.owner_config / LOGIN
        self._seen: set[str] = set()

    def prepare(self, was_linked: bool) -> None:
        """Afterwards the agent has no login of its own, so one that the owner has ended does not live on."""
        self._seen = set(read_json(self._paths.seen_logins).get("seen", ()))
        if made := self._unseen():
            owners = _identity(self._owners)
            if not owners and was_linked and not self._seen:
                self._agents.unlink()
            elif owners != made:
                self._hand_back()
        self._agents.unlink(missing_ok=True)
        self._note_owners()

    def tend(self) -> None:
        if (made := self._unseen()) and made != _identity(self._owners):
            self._hand_back()
        self._note_owners()

    def _unseen(self) -> str | None:
        """A bare access token is no login, and would end the owner's within the hour."""
        is_login = not self._agents.is_symlink() and read_json(self._agents).get("refresh_token")
        identity = _identity(self._agents) if is_login else None
        return None if identity in self._seen else identity

    def _hand_back(self) -> None:
        if (owners := _identity(self._owners)) and owners not in self._seen:
            self._mover.set_aside(self._agents, self._owners)  # Nothing tells which login was the later one.
        else:
            copy_over(self._agents, self._owners)
        replace_link(self._agents, self._owners)

    def _note_owners(self) -> None:
        if (identity := _identity(self._owners)) and identity not in self._seen:
            self._seen.add(identity)
            replace_file(str(self._paths.seen_logins), json.dumps({"seen": sorted(self._seen)}).encode())


def _identity(file: Path) -> str | None:
    """A digest that stays the same when the access token is refreshed. None for a missing or half-written file."""
    login = read_json(file)
    return hashlib.sha256(json.dumps(login.get("refresh_token") or login).encode()).hexdigest() if login else None
