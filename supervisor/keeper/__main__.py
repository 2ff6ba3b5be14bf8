"""The supervisor process: a loop around `Keeper`. `up` starts it with the lock taken, and the team on stdin."""

import contextlib
import sys

import msgspec

from ...config.errors import UserError
from ...config.team import Team, TeamFile
from ..bus import messages as m
from ..bus.link import Incoming, Link
from ..notify.alarm import Alarm
from ..process.service import Service
from . import state_folder
from .children import python
from .keeper import Keeper
from .trial_team import TrialTeam
from .upgrade import Upgrade

PATROL = 0.5
LOOK_FOR_UPGRADE = 3.0
FRESHEN = 3600.0


class Supervisor:
    def __init__(self, service: Service, team: Team) -> None:
        self._paths, self._loop = service.paths, service.loop
        self.keeper = Keeper(self._paths, self._loop)
        state_folder.make_socket_folder(self._paths)
        self.keeper.adopt()
        before = None
        if any(child.pid for child in self.keeper.children.values()):
            with contextlib.suppress(OSError, msgspec.DecodeError):
                before = TeamFile(self._paths.team).current()
        self.keeper.set_team(team, before)
        self._control = Link.listen(self._paths.socket("control"))
        self._bus = Link.connect(self._paths.socket("bus"), "supervisor")
        for link in (self._control, self._bus):
            self._loop.watch(link.socket, lambda link=link: link.serve(self._handle))
        self._told: m.Roster | None = None
        self._freshened_at, self._looked_at = 0.0, -LOOK_FOR_UPGRADE
        self._upgrade = Upgrade(self.keeper.build)
        self._service = service
        self.alarm = Alarm(self._paths)
        self.trial = TrialTeam.find(self._paths)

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
            if self.keeper.team:
                self.alarm.step(self.keeper.team, self.keeper.failing_services(), self._loop.now)
            if self._loop.now - self._freshened_at >= FRESHEN:
                self._freshened_at = self._loop.now
                state_folder.keep_sockets_fresh(self._paths)
            if self._loop.now - self._looked_at >= LOOK_FOR_UPGRADE:
                self._looked_at = self._loop.now
                self._follow_upgrade()
                if not self.trial:  # A trial's engine is the one that is being checked.
                    self._follow_versions()
        roster = self.keeper.roster()
        if (is_due or roster != self._told) and self._bus.send("watchdog", roster):
            self._told = roster

    def _follow_versions(self) -> None:
        self.keeper.watch_versions()
        self.keeper.versions.send_notes(lambda note: self._bus.send("watchdog", note))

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
        if supervisor.trial and supervisor.trial.is_abandoned:
            break
    supervisor.keeper.shut_down()
    supervisor.alarm.close()
    if supervisor.trial and supervisor.trial.is_abandoned:
        supervisor.trial.remove()


if __name__ == "__main__":
    main()
