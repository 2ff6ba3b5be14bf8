"""Keeps the services and workers that should be running, running."""

import contextlib
import json
import logging
import os
import secrets
import signal
import subprocess
import time
from pathlib import Path

import psutil

from ...config.errors import UserError
from ...config.names import SERVICES, title
from ...config.paths import Paths, replace_file
from ...config.team import Team
from ...config.text import one_line
from ...workers.state.saved import Assignment, SavedStateFile
from ..bus import messages as m
from ..bus.card_kinds import CardKind
from ..process import locks
from ..process.loop import Loop
from ..process.tree import ProcessTracker
from . import state_folder
from .children import Child, Deaths, ForkServer, start_service
from .restart_policy import HEALTHY_AFTER, Backoff
from .upgrade import installed_build

KEPT_SERVICES = SERVICES[1:]
HUNG_SERVICE, HUNG_WORKER = 8.0, 30.0
EXIT_TIMEOUT = 6.0
SIGNING_TIMEOUT = 10.0
STARTS_PER_TURN = 5  # so that a large team's start leaves time to answer

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, paths: Paths, loop: Loop) -> None:
        self._paths, self._loop = paths, loop
        self.children: dict[str, Child] = {}
        self.team: Team | None = None
        self.build = installed_build() or ""
        self._processes = ProcessTracker()
        self._deaths = Deaths(paths, loop.nudge)
        self._forks = ForkServer()
        self._popens: dict[str, subprocess.Popen[bytes]] = {}

    def adopt(self) -> None:
        """Take on whatever an earlier supervisor left running, and clear up after what has died since."""
        ended = []
        for name in sorted(set(os.listdir(self._paths.locks)) - {"supervisor"}):
            child = self.children[name] = Child(name)
            if not self._adopt(child) and (holder := locks.last_holder(self._paths.lock(name))) and holder.run:
                child.run = holder.run
                self._processes.enrol(holder.run, None)
                ended.append(child)
        taking_over = any(child.pid for child in self.children.values())
        for child in ended:
            child.wanted = self._clear_up(child) != "clean" or not taking_over
        with contextlib.suppress(OSError, ValueError):
            for name in json.loads(Path(self._paths.stopped).read_bytes()) if taking_over else ():
                self._dismiss(self.children.setdefault(name, Child(name)), wanted=False)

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
        state_folder.publish(self._paths, team)
        self.team = team
        self._forks.warm()
        old = before.agents if before else {}
        news = []
        for name in (*KEPT_SERVICES, *team.agents):
            child = self.children.setdefault(name, Child(name))
            if name in KEPT_SERVICES and self._outdated(child):
                self._dismiss(child, wanted=True)
            elif name in team.agents and name not in old:
                child.wanted = True
                news.append(f"Added {name}.")
            elif name in old and not old[name].runs_like(team.agents[name]):
                self._dismiss(child, wanted=child.wanted)
                child.backoff = Backoff()
                news.append(f"Changed {name}, with a restart.")
            elif name in old and old[name] != team.agents[name]:
                news.append(f"Changed {name}, with no restart.")
        for name in [name for name in self.children if name not in (*KEPT_SERVICES, *team.agents)]:
            self._dismiss(self.children[name], wanted=False)
            news += [f"Removed {name}."] * (name in old)
        return "\n".join(news) or ("Nothing has changed." if team == before else "Changed the team's settings.")

    def obey(self, order: m.Order) -> None:
        child = self.children.get(order.name)
        if not child or not self.team or (order.name not in self.team.agents and order.name not in KEPT_SERVICES):
            raise UserError(f"There is no agent or service named {order.name!r}.")
        if order.only_run is not None and (order.only_run != child.run or child.dismissed_at is not None):
            return
        if order.action == "stop" and order.name in KEPT_SERVICES:
            raise UserError(
                f"The {order.name} cannot be stopped alone. For an outage: `inview kill {order.name} --for 30s`"
            )
        log.info("Order: %s %s", order.action, order.name)
        if order.action == "kill":
            if not child.pid:
                raise UserError(f"{title(order.name)} is not running.")
            child.start_at = self._loop.now + order.seconds
            self._processes.update()
            child.signal(signal.SIGKILL)
            return
        child.backoff, child.start_at, child.wanted = Backoff(), 0, order.action != "stop"
        if order.action != "start":
            self._dismiss(child, child.wanted)
        if order.action == "restart" or (order.action == "start" and not child.pid):
            child.fresh, child.by_owner = order.fresh, order.only_run is None
        self._store_stopped()

    def step(self) -> float:
        """Deal with deaths and due starts. Returns how long nothing more is due."""
        for name in self._deaths.take():
            self._died(self.children[name])
        waiting = [child for child in self.children.values() if self._should_start(child)]
        due = [child for child in waiting if child.start_at <= self._loop.now]
        for child in sorted(due, key=lambda child: child.name not in KEPT_SERVICES)[:STARTS_PER_TURN]:
            self._start(child)
        return min((child.start_at - self._loop.now for child in waiting if not child.pid), default=3600)

    def patrol(self) -> None:
        """Keep the census fresh, and replace what has hung like what has died."""
        self._processes.update()
        now = self._loop.now
        for child in self.children.values():
            if not child.pid:
                continue
            if now - child.started_at >= HEALTHY_AFTER:
                child.backoff = Backoff()
            limit = HUNG_SERVICE if child.name in KEPT_SERVICES else HUNG_WORKER
            if now - child.pulse[1] >= limit / 8:
                with contextlib.suppress(OSError):
                    if (pulse := os.stat(self._paths.lock(child.name)).st_mtime_ns) != child.pulse[0]:
                        child.pulse = pulse, now
            overdue = child.dismissed_at is not None and now - child.dismissed_at >= EXIT_TIMEOUT
            if overdue or now - child.pulse[1] >= limit:
                log.warning("%s is not answering, so it is killed", child.name)
                child.signal(signal.SIGKILL)

    def outdated_workers(self) -> list[str]:
        """Those whose engines can say that they are idle. A plain command is left until it next restarts."""
        agents = self.team.agents.values() if self.team else ()
        return [agent.name for agent in agents if agent.bridge != "none" and self._outdated(self.children[agent.name])]

    def _outdated(self, child: Child) -> bool:
        return bool(child.pid) and child.build != self.build

    def hand_over(self) -> None:
        """Before this process becomes a newer supervisor, which adopts the rest."""
        self._forks.close()
        self._store_stopped()

    def shut_down(self) -> None:
        """The watchdog goes first, so that no card is cleared or raised by the going of the rest."""
        self._forks.close()
        for child in self.children.values():
            child.wanted = False
        for group in (["watchdog"], list(self.children)):
            leaving = [self.children[name] for name in group if name in self.children]
            for child in leaving:
                self._dismiss(child, wanted=False)
            while any(child.pid for child in leaving):
                self._loop.turn(0.25)
                self.step()
                self.patrol()
        state_folder.clear(self._paths)

    def roster(self) -> m.Roster:
        workers, card_requests = {}, []
        for name in self.team.agents if self.team else ():
            child = self.children[name]
            workers[name] = m.WorkerStatus(
                state=_state(child),
                run=child.run,
                worker_pid=child.pid,
                detail=None if child.pid else child.detail,
                outdated=self._outdated(child),
                usage=child.usage,
            )
            if child.wanted and not child.pid and child.backoff.hopeless:
                text = (
                    f"{title(name)} keeps failing, so inview has stopped starting it. {child.detail} See `inview logs "
                    f"{name}`, then `inview restart {name}` (add --fresh if its conversation cannot be continued)."
                )
                card_requests.append(m.CardRequest(CardKind.CRASH_LOOP, name, text))
        return m.Roster(workers, (*card_requests, *self.failing_services().values()))

    def failing_services(self) -> dict[str, m.CardRequest]:
        failing = [child for name in KEPT_SERVICES if (child := self.children.get(name)) and child.backoff.hopeless]
        text = (
            "inview's {0} will not stay up, so mail waits and agents may go out of sight unnoticed. "
            "{1} See `inview logs {0}`."
        )
        return {
            child.name: m.CardRequest(CardKind.SERVICE_DOWN, None, text.format(child.name, child.detail))
            for child in failing
        }

    def _should_start(self, child: Child) -> bool:
        given_up = child.backoff.hopeless and child.name not in KEPT_SERVICES
        return child.wanted and not child.pid and not given_up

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
            child.detail = f"It could not be started: {error}."
            child.start_at = self._loop.now + child.backoff.after(0, killed=False)
            return
        log.info("Started %s as pid %d", child.name, pid)
        child.build = self.build
        self._watch(child, pid)

    def _start_worker(self, child: Child) -> int:
        assert self.team
        agent, memory = self.team.agents[child.name], SavedStateFile(self._paths, child.name).load()
        if child.fresh or memory.engine != agent.engine:
            memory.start_afresh()
        if agent.resume and agent.resume != memory.adopted and not child.fresh:
            memory.conversation = agent.resume
        if child.by_owner:
            memory.paused = None
        memory.engine, memory.adopted, memory.outcome = agent.engine, agent.resume, None
        with contextlib.suppress(OSError):  # If it is missing, the worker's card says so.
            state_folder.install_shim(self._paths)
        child.run, child.usage = secrets.token_hex(8), memory.tally.usage
        pid = self._forks.start(Assignment(self._paths.state, child.name, child.run, self.build, memory))
        child.fresh = child.by_owner = False
        return pid

    def _watch(self, child: Child, pid: int) -> None:
        child.pid, child.process = pid, None
        with contextlib.suppress(psutil.Error):  # If it is dead already, the lock will say so.
            child.process = psutil.Process(pid)
        child.started_at, child.pulse, child.dismissed_at = self._loop.now, (0, self._loop.now), None
        if child.run:
            self._processes.enrol(child.run, pid)
        self._deaths.await_(child.name)

    def _dismiss(self, child: Child, wanted: bool) -> None:
        child.wanted = wanted
        if child.pid and child.dismissed_at is None:
            child.dismissed_at = self._loop.now
            child.signal(signal.SIGTERM)
            child.signal(signal.SIGCONT)

    def _died(self, child: Child) -> None:
        pid, child.pid, child.process = child.pid, None, None
        if child.name in KEPT_SERVICES:
            popen = self._popens.pop(child.name, None)
            if pid and not popen:
                with contextlib.suppress(ChildProcessError):  # It is our child if it was adopted across an upgrade.
                    os.waitpid(pid, 0)
            ending = "failed" if popen and popen.wait() > 0 else "killed"
            child.detail = _last_line(self._paths.log(child.name)) if ending == "failed" else "It was killed."
        else:
            ending = self._clear_up(child)
        log.info("%s has ended. %s", child.name, "It was asked to." if child.dismissed_at is not None else child.detail)
        if child.dismissed_at is not None:
            child.detail = None
        elif ending == "clean":
            child.wanted = False
            self._store_stopped()
        else:
            wait = child.backoff.after(self._loop.now - child.started_at, ending == "killed")
            child.start_at = max(child.start_at, self._loop.now + wait)

    def _clear_up(self, child: Child) -> str:
        self._processes.reap(child.run)
        memory = SavedStateFile(self._paths, child.name).load()
        outcome = memory.outcome if memory.outcome and memory.outcome.run == child.run else None
        child.usage, child.detail = memory.tally.usage, outcome.detail if outcome else "Its worker was killed."
        return outcome.kind if outcome else "killed"

    def _store_stopped(self) -> None:
        with contextlib.suppress(OSError):
            stopped = [name for name, child in self.children.items() if not child.wanted]
            replace_file(self._paths.stopped, json.dumps(stopped).encode())


def _state(child: Child) -> m.WorkerState:
    if child.pid or (child.wanted and not child.detail):  # With no detail, it is only waiting for its turn.
        return "running"
    return "down" if child.wanted else "stopped"


def _last_line(path: str) -> str:
    with contextlib.suppress(OSError, IndexError):
        return one_line(Path(path).read_text(errors="replace").splitlines()[-1], 400)
    return "It failed."
