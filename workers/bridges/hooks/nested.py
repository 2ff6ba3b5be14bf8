"""Tells an agent's own hooks from those of an engine that one of its tools has started, which inherits the hook.

Engines run each tool in a process session of its own. A launcher, such as `setsid`, `bwrap` or `script`, may start a
session too. The difference is in the terminal: a launcher passes the agent's on to the engine, or else makes a new one
before anything has been entered. A tool gets no terminal, or one that is made later.
"""

import contextlib
import os
import sys
from collections import deque

import psutil

from ...engines.facts import Event, Hook

_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ash", "ksh", "fish", "env"))
_CARRY_MAIL = (Event.START, Event.PROMPT, Event.TURN_END)


class NestedEngineFilter:
    def __init__(self, engine_pid: int) -> None:
        """`engine_pid` is the process that inview started, which may be a launcher."""
        self._engine_pid = engine_pid
        self._conversation: str | None = None
        self.caller: psutil.Process | None = None  # the process that runs the agent's own hooks
        self._sessions = {engine_pid}  # those that are known to be the engine's
        self._started_unprompted: set[psutil.Process] | None = None
        self._foreign: deque[str] = deque(maxlen=200)
        self._tool_running = self._conversation_is_shared = False
        self._hooks_stay_in_session = False

    def on_enter(self) -> None:
        """A line has been entered at the terminal, so a process that starts from now on may be a tool."""
        if self._started_unprompted is None and not self.caller:
            with contextlib.suppress(psutil.Error):
                self._started_unprompted = set(psutil.Process(self._engine_pid).children(recursive=True))

    def is_own(self, hook: Hook, shim_pid: int) -> bool:
        if hook.conversation and hook.conversation in self._foreign:
            if hook.event is not Event.START or not self._is_from_caller(shim_pid) or self._is_nested(hook, shim_pid):
                return False
            self._foreign.remove(hook.conversation)  # The agent itself has resumed it.
        # Processes are looked at only at a start or a change of conversation, which keeps this off the path of tools.
        if hook.conversation and hook.conversation != self._conversation:
            if self._is_nested(hook, shim_pid):
                self._foreign.append(hook.conversation)
                return False
            self._conversation = hook.conversation
        elif self._needs_a_look(hook) and self._is_nested(hook, shim_pid):
            self._conversation_is_shared = True
            return False
        if hook.event is not Event.OTHER:
            self._tool_running = hook.event is Event.BEFORE_TOOL
        return True

    def _is_from_caller(self, shim_pid: int) -> bool:
        try:
            return self.caller in psutil.Process(shim_pid).parents()
        except psutil.Error:
            return False

    def _needs_a_look(self, hook: Hook) -> bool:
        """A nested engine can resume the agent's own conversation, and its id then tells nothing."""
        if hook.subagent or hook.event not in _CARRY_MAIL:
            return False
        return not hook.conversation or hook.event is Event.START or self._conversation_is_shared

    def _is_nested(self, hook: Hook, shim_pid: int) -> bool:
        try:
            ancestors = psutil.Process(shim_pid).parents()
            pids = [ancestor.pid for ancestor in ancestors]
            if self._engine_pid not in pids:  # Left running in the background, or in a container of its own.
                return self._conversation is not None and hook.new_process
            *between, engine = ancestors[: pids.index(self._engine_pid) + 1]
            caller, *above = [process for process in between if process.name() not in _SHELLS] + [engine]
            session = os.getsid(caller.pid)
            if self.caller in above or not (session in self._sessions or self._is_launched(caller)):
                return True
            in_session = os.getsid(shim_pid) == session
            if self._hooks_stay_in_session and not in_session:
                return True
        except (psutil.Error, OSError):
            return False
        if hook.new_process and self._tool_running and caller == self.caller and ancestors.index(caller) > 1:
            return True  # A shell script that speaks the contract.
        self.caller, self._hooks_stay_in_session = caller, in_session
        self._sessions.add(session)
        return False

    def _is_launched(self, caller: psutil.Process) -> bool:
        """Whether its session is a launcher's, and not a tool's."""
        unprompted = self._started_unprompted is None or caller in self._started_unprompted
        is_first = unprompted and not self.caller
        if sys.platform != "linux":  # Another process's input cannot be seen there.
            return is_first
        terminal = _input_terminal(caller.pid)
        return terminal is not None and (is_first or terminal == _input_terminal(self._engine_pid))


def _input_terminal(pid: int) -> tuple[int, int] | None:
    """A sandbox may have terminals of its own with the same names, so this gives the device."""
    path = f"/proc/{pid}/fd/0"
    if not os.readlink(path).startswith(("/dev/pts/", "/dev/tty", "/dev/console")):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_rdev
