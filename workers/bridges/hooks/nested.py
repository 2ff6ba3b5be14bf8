"""Tells an agent's own hooks from those of an engine that one of its tools has started, which inherits the hook."""

import os
from collections import deque

import psutil

from ...engines.facts import Event, Hook

_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ash", "ksh", "fish", "env"))
_CARRY_MAIL = (Event.START, Event.PROMPT, Event.TURN_END)


class NestedEngineFilter:
    def __init__(self, engine_pid: int) -> None:
        self._engine_pid = engine_pid
        self._conversation: str | None = None
        self._caller: psutil.Process | None = None
        self._foreign: deque[str] = deque(maxlen=200)
        self._tool_running = False
        self._hooks_stay_in_session = False

    def is_own(self, hook: Hook, shim_pid: int) -> bool:
        if hook.conversation in self._foreign:
            return False
        # Processes are looked at only when the conversation changes, which keeps this off the path of tool hooks.
        if hook.conversation and hook.conversation != self._conversation:
            if self._is_nested(hook, shim_pid):
                self._foreign.append(hook.conversation)
                return False
            self._conversation = hook.conversation
        elif not (hook.conversation or hook.subagent) and hook.event in _CARRY_MAIL and self._is_nested(hook, shim_pid):
            return False
        if hook.event is not Event.OTHER:
            self._tool_running = hook.event is Event.BEFORE_TOOL
        return True

    def _is_nested(self, hook: Hook, shim_pid: int) -> bool:
        try:
            ancestors = psutil.Process(shim_pid).parents()
            pids = [ancestor.pid for ancestor in ancestors]
            if self._engine_pid not in pids:  # Left running in the background, or in a container of its own.
                return self._conversation is not None and hook.new_process
            *between, engine = ancestors[: pids.index(self._engine_pid) + 1]
            callers = [process for process in between if process.name() not in _SHELLS] + [engine]
            # Engines run tools in a process session of their own. The engine itself stays in the terminal's.
            if self._caller in callers[1:] or any(os.getsid(caller.pid) != self._engine_pid for caller in callers[:-1]):
                return True
            in_session = os.getsid(shim_pid) == self._engine_pid
            if self._hooks_stay_in_session and not in_session:
                return True
        except (psutil.Error, OSError):
            return False
        if hook.new_process and self._tool_running and callers[0] == self._caller and len(between) > 1:
            return True  # A shell script that speaks the contract.
        self._caller, self._hooks_stay_in_session = callers[0], in_session
        return False
