"""Starts, restarts, adopts and stops the services and the workers."""

import contextlib
import json
import logging
import math
import os
import secrets
import signal
import subprocess
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import psutil

from ...config.errors import UserError
from ...config.names import SERVICES, title
from ...config.paths import Paths, replace_file
from ...config.team import Team
from ...config.text import one_line
from ...workers.guards.ledger_file import LedgerFile
from ...workers.state.life_cycle import STOP_TIMEOUT, Change, Outcome, outcome_of
from ...workers.state.saved import Assignment, SavedStateFile
from ..bus import messages as m
from ..process import locks
from ..process.ending import TERM_WAIT, Ending
from ..process.loop import Loop
from ..process.tree import ProcessTracker
from . import check_process, removed_agents, spared, state_folder
from .children import Child, DeathWatch, ForkServer, start_service
from .crash_cards import crash_card
from .restart_policy import RestartPolicy
from .roster import make_roster
from .upgrade import installed_build, is_attached
from .version_watch import VersionWatch

KEPT_SERVICES = tuple(name for name in SERVICES if name != "supervisor")
HUNG_SERVICE, HUNG_WORKER = 8.0, 30.0
EXIT_TIMEOUT = STOP_TIMEOUT + TERM_WAIT + 3
SIGNING_TIMEOUT = 10.0
MOST_NOTES = 1000
STARTS_PER_TURN = 5  # More would keep the supervisor from answering while a large team starts.

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, paths: Paths, loop: Loop) -> None:
        self._paths, self._loop = paths, loop
        self.children: dict[str, Child] = {}
        self.team: Team | None = None
        self.build = installed_build() or ""
        self._processes = ProcessTracker()
        self._deaths = DeathWatch(paths, loop.nudge)
        self._forks = ForkServer(paths)
        self.notes: deque[m.Note] = deque(maxlen=MOST_NOTES)  # for the history, once the bus takes them
        self.versions = VersionWatch(paths, self.notes.append)
        self._popens: dict[str, subprocess.Popen[bytes]] = {}

    def adopt(self) -> None:
        """Take on whatever an earlier supervisor left running, and clear up after what has died since."""
        check_process.clear_up(self._paths)
        ended = []
        for name in sorted(set(os.listdir(self._paths.locks)) - {"supervisor"}):
            child = self.children[name] = Child(name)
            if not self._adopt(child) and (holder := locks.last_holder(self._paths.lock(name))) and holder.run:
                child.run = holder.run
                self._processes.enrol(holder.run, None)
                ended.append(child)
        taking_over = any(child.pid for child in self.children.values())
        for child in ended:
            outcome = self._clear_up(child)
            child.wanted = outcome.kind != "clean" or not taking_over
            if outcome.kind == "finished" and taking_over:
                child.start_at = math.inf
        with contextlib.suppress(OSError, ValueError):
            for name in json.loads(Path(self._paths.stopped).read_bytes()) if taking_over else ():
                self._ask_to_exit(self.children.setdefault(name, Child(name)), wanted=False)

    def _adopt(self, child: Child) -> bool:
        lock, deadline = self._paths.lock(child.name), time.monotonic() + SIGNING_TIMEOUT
        while locks.is_held(lock) and time.monotonic() < deadline:
            if holder := locks.holder(lock):
                log.info("Adopted %s, pid %d", child.name, holder.pid)
                child.run, child.build = holder.run, holder.build
                self._watch(child, holder.pid)
                return True
            time.sleep(0.005)  # It has only just been started.
        return False

    def set_team(self, team: Team, before: Team | None) -> str:
        if stored := state_folder.stored_team(self._paths):
            team = removed_agents.note_comings_and_goings(self._paths, stored, team)
        state_folder.publish(self._paths, team)
        self.team = team
        with contextlib.suppress(OSError):  # A worker that cannot be started gets a card.
            self._forks.warm()
        old = before.agents if before else {}
        has_moved = before and os.path.dirname(before.config) != os.path.dirname(team.config)
        news = []
        for name in (*KEPT_SERVICES, *team.agents):
            child = self.children.setdefault(name, Child(name))
            if name in KEPT_SERVICES and child.is_older_than(self.build):
                self._ask_to_exit(child, wanted=True)
            elif name in team.agents and name not in old:
                child.wanted, child.start_at = True, 0
                news.append(f"Added {name}.")
            elif name in old and not old[name].runs_like(team.agents[name]):
                self._ask_to_exit(child, wanted=child.wanted)
                if not has_moved:  # A move is no reason to run a command again that has finished or failed.
                    child.restarts, child.start_at = RestartPolicy(), 0
                news.append(f"Changed {name}, with a restart.")
            elif name in old and old[name] != team.agents[name]:
                news.append(f"Changed {name}, with no restart.")
        for name in [name for name in self.children if name not in (*KEPT_SERVICES, *team.agents)]:
            self._ask_to_exit(self.children[name], wanted=False)
            if name in old:
                news.append(f"Removed {name}.")
        if before and before.state_dir != team.state_dir:
            self.restart(self.children)
        return "\n".join(news) or ("Nothing has changed." if team == before else "Changed the team's settings.")

    def restart(self, names: Iterable[str]) -> None:
        """For processes whose files have gone or moved. Those that are stopped stay so."""
        for child in [self.children[name] for name in names if name in self.children]:
            self._ask_to_exit(child, child.wanted)
        self._store_stopped()

    def obey(self, order: m.Order) -> None:
        child = self.children.get(order.name)
        if not child or not self.team or (order.name not in self.team.agents and order.name not in KEPT_SERVICES):
            raise UserError(f"There is no agent or service named {order.name!r}.")
        if order.only_run is not None and (order.only_run != child.run or child.asked_to_exit_at is not None):
            return
        if order.action == "stop" and order.name in KEPT_SERVICES:
            raise UserError(
                f"The {order.name} cannot be stopped alone. For an outage: `inview kill {order.name} --for 30s`"
            )
        log.info("Order: %s %s", order.action, order.name)
        if order.action == "kill":
            if not child.pid:
                raise UserError(f"{title(order.name)} is not running.")
            child.start_at, child.kill_ordered = self._loop.now + order.seconds, True
            self._processes.tie(child.run)
            child.signal(signal.SIGKILL)
            return
        if order.only_run is None:
            child.restarts = RestartPolicy()
        child.start_at, child.wanted = 0, order.action != "stop"
        if order.action != "start":
            child.trouble = order.trouble
            self._ask_to_exit(child, child.wanted)
        if order.action == "restart" or (order.action == "start" and not child.pid):
            child.fresh, child.by_owner = order.fresh, order.only_run is None
        self._store_stopped()

    def step(self) -> float:
        """Deal with deaths and due starts. Returns how long nothing more is due."""
        for name in self._deaths.take():
            self._died(self.children[name])
        endings = self._step_endings()
        waiting = [child for child in self.children.values() if self._should_start(child)]
        due = [child for child in waiting if child.start_at <= self._loop.now]
        for child in sorted(due, key=lambda child: child.name not in KEPT_SERVICES)[:STARTS_PER_TURN]:
            self._start(child)
        starts = (child.start_at - self._loop.now for child in waiting if not child.pid)
        return min([3600, *starts, *(ending.next_step_in for ending in endings)])

    def _step_endings(self) -> list[Ending]:
        """Returns those that are not over."""
        for child in self.children.values():
            if child.ending and child.ending.step():
                if child.ending.spared:
                    spared.record(self._paths, child.name, child.ending.spared)
                child.ending = None
        return [child.ending for child in self.children.values() if child.ending]

    def patrol(self) -> None:
        """Keep track of each run's processes, and kill what has hung so that it is replaced."""
        self._processes.update()
        now = self._loop.now
        for child in self.children.values():
            if not child.pid:
                continue
            child.restarts.on_running(now - child.started_at)
            limit = HUNG_SERVICE if child.name in KEPT_SERVICES else HUNG_WORKER
            if now - child.pulse[1] >= limit / 8:
                with contextlib.suppress(OSError):
                    if (pulse := os.stat(self._paths.lock(child.name)).st_mtime_ns) != child.pulse[0]:
                        child.pulse = pulse, now
            overdue = child.asked_to_exit_at is not None and now - child.asked_to_exit_at >= EXIT_TIMEOUT
            if overdue or now - child.pulse[1] >= limit:
                log.warning("%s is not answering, so it is killed", child.name)
                if not overdue:
                    child.trouble = outcome_of(child.run, Change.WORKER_HUNG).detail if child.run else "It hung."
                child.signal(signal.SIGKILL)

    def watch_versions(self) -> None:
        agents = self.team.agents if self.team else {}
        runs = {name: self.children[name].run for name in agents if self.children[name].wanted}
        if self.team:
            self.versions.step(self.team, runs, self._loop.now)

    def outdated_workers(self) -> list[str]:
        """Those whose engines can say that they are idle, and that the owner is not attached to.

        A plain command is left until it next restarts.
        """
        agents = self.team.agents.values() if self.team else ()
        watched = [self.children[agent.name] for agent in agents if agent.bridge_traits.reports]
        older = [child for child in watched if child.is_older_than(self.build)]
        return [child.name for child in older if not is_attached(self._paths, child)]

    def hand_over(self) -> None:
        """Before this process becomes a newer supervisor, which adopts the rest."""
        self._forks.close()
        self.versions.close()
        self._store_stopped()

    def shut_down(self) -> None:
        """The watchdog goes first, so that no card is cleared or raised by the going of the rest."""
        self._forks.close()
        self.versions.close()
        for child in self.children.values():
            child.wanted = False
        for group in (["watchdog"], list(self.children)):
            deadline = self._loop.now + 2 * EXIT_TIMEOUT  # Even SIGKILL cannot end a process on a disk that hangs.
            leaving = [self.children[name] for name in group if name in self.children]
            for child in leaving:
                self._ask_to_exit(child, wanted=False)
            wait = self.step()
            while any(child.pid or child.ending for child in leaving) and self._loop.now < deadline:
                self._loop.turn(min(wait, 0.25))
                wait = self.step()
                self.patrol()
        state_folder.clear(self._paths)

    def roster(self, other_cards: Iterable[m.CardRequest]) -> m.Roster:
        agents = [self.children[name] for name in self.team.agents] if self.team else []
        return make_roster(agents, self._services(), self.build, [*self.versions.card_requests, *other_cards])

    def failing_services(self) -> dict[str, m.CardRequest]:
        """The watchdog may be one of them, so the supervisor tells the owner of these itself."""
        return {child.name: card for child in self._services() if (card := crash_card(child))}

    def _services(self) -> list[Child]:
        return [self.children[name] for name in KEPT_SERVICES if name in self.children]

    def _should_start(self, child: Child) -> bool:
        given_up = child.restarts.hopeless and child.name not in KEPT_SERVICES
        return child.wanted and not (child.pid or child.ending or given_up)

    def _start(self, child: Child) -> None:
        if self._adopt(child):  # A dead supervisor's last order may be carried out late.
            return
        child.started_at = self._loop.now
        try:
            state_folder.make_socket_folder(self._paths)
            if child.name in KEPT_SERVICES:
                self._popens[child.name] = start_service(self._paths, child.name, self.build)
                pid = self._popens[child.name].pid
            else:
                pid = self._start_worker(child)
        except OSError as error:
            log.warning("%s could not be started: %s", child.name, error)
            child.detail = child.last_failure = outcome_of(child.run, Change.LAUNCH_FAILED, str(error)).detail
            child.start_at = self._loop.now + child.restarts.on_end(0, killed=False)
            return
        log.info("Started %s as pid %d", child.name, pid)
        child.build = self.build
        self._watch(child, pid)

    def _start_worker(self, child: Child) -> int:
        assert self.team
        saved = SavedStateFile(self._paths, child.name).load()
        saved = removed_agents.state_to_start_from(self._paths, self.team, child.name, saved)
        saved = saved.for_next_run(self.team.agents[child.name], child.fresh, lift_pause=child.by_owner)
        with contextlib.suppress(OSError):  # If it is missing, the worker's card says so.
            state_folder.install_shim(self._paths)
        child.run, child.usage = secrets.token_hex(8), LedgerFile(self._paths, child.name).migrate().usage
        pid = self._forks.start(Assignment(self._paths.state, child.name, child.run, self.build, saved))
        child.fresh = child.by_owner = False
        return pid

    def _watch(self, child: Child, pid: int) -> None:
        child.pid, child.process = pid, None
        with contextlib.suppress(psutil.Error):  # If it is dead already, the lock will say so.
            child.process = psutil.Process(pid)
        child.started_at, child.pulse, child.asked_to_exit_at = self._loop.now, (0, self._loop.now), None
        child.kill_ordered, child.trouble = False, None
        if child.run:
            self._processes.enrol_worker(child.run, pid)
        self._deaths.watch(child.name, pid)

    def _ask_to_exit(self, child: Child, wanted: bool) -> None:
        child.wanted = wanted
        if child.pid and child.asked_to_exit_at is None:
            child.asked_to_exit_at = self._loop.now
            child.signal(signal.SIGTERM)
            child.signal(signal.SIGCONT)

    def _died(self, child: Child) -> None:
        pid, child.pid, child.process = child.pid, None, None
        outcome = self._reap_service(child, pid) if child.name in KEPT_SERVICES else self._clear_up(child)
        child.detail = child.trouble or outcome.detail
        if child.asked_to_exit_at is not None and not child.trouble:
            log.info("%s has ended, as it was asked to", child.name)
            child.detail = None
            return
        log.info("%s has ended. %s", child.name, child.detail)
        if child.name not in KEPT_SERVICES:
            self.notes.append(m.Note(child.name, "ended", child.detail))
        if outcome.kind == "clean":
            child.wanted = False
            self._store_stopped()
            return
        if outcome.kind == "finished":
            child.start_at = math.inf
            return
        if not child.kill_ordered or not child.last_failure:
            child.last_failure = child.detail
        lived = self._loop.now - child.started_at
        wait = child.restarts.on_end(lived, killed=outcome.kind == "killed", asked_for=child.kill_ordered)
        child.start_at = max(child.start_at, self._loop.now + wait)

    def _reap_service(self, child: Child, pid: int | None) -> Outcome:
        popen = self._popens.pop(child.name, None)
        if popen and popen.wait() > 0:
            return Outcome("", "failed", _last_line(self._paths.log(child.name)))
        if pid and not popen:
            with contextlib.suppress(ChildProcessError):  # It is our child if it was adopted across an upgrade.
                os.waitpid(pid, 0)
        return Outcome("", "killed", "It was killed.")

    def _clear_up(self, child: Child) -> Outcome:
        """Begin to end what a dead worker has left running, and find out how its run ended."""
        child.ending = Ending(self._processes, child.run, child.name)
        saved = SavedStateFile(self._paths, child.name).load()
        outcome = saved.outcome
        if not outcome or outcome.run != child.run:
            outcome = outcome_of(child.run, Change.WORKER_KILLED)
        child.usage, child.detail = LedgerFile(self._paths, child.name).migrate().usage, outcome.detail
        return outcome

    def _store_stopped(self) -> None:
        with contextlib.suppress(OSError):
            stopped = [name for name, child in self.children.items() if not child.wanted]
            replace_file(self._paths.stopped, json.dumps(stopped).encode())


def _last_line(path: str) -> str:
    with contextlib.suppress(OSError, IndexError):
        return one_line(Path(path).read_text(errors="replace").splitlines()[-1], 400)
    return "It failed."
