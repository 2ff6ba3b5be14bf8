"""The supervisor process: a loop around `Keeper`. `up` starts it with the lock taken, and the team on stdin."""

import os
import sys
import tempfile
from typing import NoReturn

import msgspec

from ...config.errors import UserError
from ...config.team import Team, TeamFile
from ..bus import messages as m
from ..bus.link import Incoming, Link, bind_if_gone
from ..notify.alarm import Alarm
from ..process.service import Service
from . import state_folder
from .children import python
from .keeper import Keeper
from .project_move import ProjectFolder, moved_team
from .repairs import Repairs
from .trial_team import TrialTeam
from .upgrade import Upgrade

PATROL = 0.5
LOOK_FOR_UPGRADE = 3.0
FRESHEN = 3600.0
LAST_NOTICE = 10.0


class Supervisor:
    def __init__(self, service: Service, team: Team) -> None:
        self._paths, self._loop = service.paths, service.loop
        self.keeper = Keeper(self._paths, self._loop)
        state_folder.make_socket_folder(self._paths)
        self.keeper.adopt()
        is_taking_over = any(child.pid for child in self.keeper.children.values())
        self.keeper.set_team(team, state_folder.stored_team(self._paths) if is_taking_over else None)
        self.repairs = Repairs(service, self.keeper)
        self._project = ProjectFolder(os.path.dirname(team.config))
        self._project_seen_at = self._loop.now
        self._open_links()
        self._told: m.Roster | None = None
        self._freshened_at, self._looked_at = 0.0, -LOOK_FOR_UPGRADE
        self._upgrade = Upgrade(self.keeper.build)
        self._service = service
        self.alarm = Alarm(self._paths)
        self.trial = TrialTeam.find(self._paths)

    def _open_links(self) -> None:
        self._sockets = self.repairs.socket_folder
        self._control_path = self._paths.socket("control")
        self._control = Link.listen(self._control_path)
        self._bus = Link.connect(self._paths.socket("bus"), "supervisor")
        for link in (self._control, self._bus):
            self._loop.watch(link.socket, lambda link=link: link.serve(self._handle))

    def _handle(self, incoming: Incoming) -> m.Message:
        match incoming.message:
            case m.Order() as order:
                self.keeper.obey(order)
            case m.Reload(team):
                if team.state_dir != self._paths.state:
                    raise UserError(
                        "`state_dir` cannot change while the team runs. Use `inview down`, then `inview up`."
                    )
                try:
                    return m.Done(self.keeper.set_team(team, self.keeper.team))
                except OSError as error:
                    raise UserError(f"The new config could not be stored: {error}.") from None
            case m.Ping():  # from a watchdog that has just started
                self._told = None
        return m.Done()

    def step(self, is_due: bool) -> None:
        self._loop.wake_within(self.keeper.step())
        if is_due:
            self.keeper.patrol()
            self.look_after_files()
            if self.keeper.team:
                failing = {"state": self.repairs.failure} if self.repairs.failure else {}
                self.alarm.step(self.keeper.team, self.keeper.failing_services() | failing, self._loop.now)
            if self._loop.now - self._freshened_at >= FRESHEN:
                self._freshened_at = self._loop.now
                state_folder.keep_sockets_fresh(self._paths)
                if self.keeper.team:
                    self.repairs.tie_to_project(self.keeper.team)
            if self._loop.now - self._looked_at >= LOOK_FOR_UPGRADE:
                self._looked_at = self._loop.now
                self._follow_upgrade()
                if not self.trial:  # A trial's engine is the one that is being checked.
                    self.keeper.watch_versions()
        while self.keeper.notes and self._bus.send("watchdog", self.keeper.notes[0]):
            self.keeper.notes.popleft()
        roster = self.keeper.roster(filter(None, (self.repairs.loss, self.repairs.failure)))
        if (is_due or roster != self._told) and self._bus.send("watchdog", roster):
            self._told = roster

    @property
    def has_no_project(self) -> bool:
        """No command could find such a team, so it ends itself once the owner has been told."""
        return self._loop.now - self._project_seen_at >= LAST_NOTICE

    def look_after_files(self) -> None:
        team = self.keeper.team
        assert team
        where = self._project.look()
        if where.kind == "moved":
            self._project_seen_at = self._loop.now
            self._follow_project(moved_team(team, where.path))
            return
        if where.kind == "gone" or self.repairs.would_undo_deletion(team):
            project = os.path.dirname(team.config)
            self.repairs.fail(
                f"{project} has been deleted, or moved to another disk, so inview is stopping its team. "
                "If it has moved, use `inview up` in the new place."
            )
            return
        self._project_seen_at = self._loop.now
        if where.kind == "replaced":  # The engines are still in the folder that was deleted.
            self.repairs.tie_to_project(team)
            self.keeper.restart(team.agents)
        if news := self.repairs.step(team):
            self.keeper.notes.append(m.Note(None, "repaired", news))
        if self._sockets != self.repairs.socket_folder:
            for link in (self._control, self._bus):
                self._loop.watch(link.socket)
                link.close()
            self._open_links()
        bind_if_gone(self._control.socket, self._control_path)

    def _follow_project(self, team: Team) -> None:
        """The agents restart, since their engines and their folder limits have the old paths."""
        folder = os.path.dirname(team.config)
        try:
            if team.state_dir != self._paths.state:
                self._start_again_in(team)
            self.keeper.set_team(team, self.keeper.team)
        except OSError as error:
            self.repairs.fail(f"The project has moved to {folder}, and inview cannot follow it: {error}.")
            return
        self.keeper.notes.append(m.Note(None, "moved", f"The project has moved to {folder}."))
        self._project.close()
        self._project = ProjectFolder(folder)

    def _start_again_in(self, team: Team) -> NoReturn:
        """The state has moved with the project. The supervisor that this becomes restarts all the rest."""
        os.stat(sys.executable)
        with tempfile.TemporaryFile() as given:
            given.write(msgspec.json.encode(team))
            given.seek(0)
            os.dup2(given.fileno(), sys.stdin.fileno())
        self.keeper.restart(["watchdog"])  # It would take the lock's absence for this process's death.
        self.keeper.hand_over()
        self.alarm.close()
        self._service.become(python(str(__package__)), team.state_dir)

    def shut_down(self) -> None:
        """Files are made again first, so that the other processes can save what they hold."""
        team = self.keeper.team
        if team and self._project.look().kind == "here" and not self.repairs.would_undo_deletion(team):
            self.repairs.step(team, at_once=True)
            self.repairs.tie_to_project(team)
        self.keeper.shut_down()
        self.alarm.close()

    def _follow_upgrade(self) -> None:
        for name in self.keeper.outdated_workers():
            self._bus.send(name, m.Retire())
        if self._upgrade.is_ready():
            self.keeper.hand_over()
            self.alarm.close()
            self._service.become(python(str(__package__)))


def main() -> None:
    service = Service("supervisor")
    given = sys.stdin.buffer.read()  # Empty after an upgrade, when the running team stays as it is.
    team = msgspec.json.decode(given, type=Team) if given else TeamFile(service.paths.team).current()
    supervisor = Supervisor(service, team)
    for is_due in service.turns(PATROL):
        supervisor.step(is_due)
        if supervisor.has_no_project or (supervisor.trial and supervisor.trial.is_abandoned):
            break
    supervisor.shut_down()
    if supervisor.trial and supervisor.trial.is_abandoned:
        supervisor.trial.remove()


if __name__ == "__main__":
    main()
