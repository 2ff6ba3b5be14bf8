"""Tells whether the owner may be using a process that an agent started, and that has left the agent's tree."""

import contextlib
import re
from collections.abc import Mapping

import psutil

PROCESS_ERRORS = (psutil.Error, OSError, SystemError)  # psutil raises the last from `environ` on macOS.
# No engine inherits these, so a process that has one was started inside a terminal multiplexer.
MULTIPLEXER_VARIABLES = ("TMUX", "STY", "ZELLIJ")

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY")
_DISPLAY_LIBRARY = re.compile(r"/lib(X11|xcb|wayland-client)\.so")


def is_in_multiplexer(variables: Mapping[str, str]) -> bool:
    return any(name in variables for name in MULTIPLEXER_VARIABLES)


def may_be_in_use(process: psutil.Process) -> bool:
    """A server on a Unix socket, such as tmux; what was started in such a terminal; or a program with windows."""
    try:
        if process.status() == psutil.STATUS_STOPPED:  # It was paused with its agent, and nothing else would wake it.
            return False
        if any(socket.laddr for socket in process.net_connections("unix")):
            return True
    except psutil.AccessDenied:  # Key agents hide their descriptors.
        return True
    except PROCESS_ERRORS:
        pass
    with contextlib.suppress(*PROCESS_ERRORS):
        variables = process.environ()
        return is_in_multiplexer(variables) or (any(map(variables.get, _DISPLAY_VARIABLES)) and _can_draw(process))
    return False


def _can_draw(process: psutil.Process) -> bool:
    """On macOS the system starts a program with windows, so it is never an agent's descendant."""
    return psutil.LINUX and any(_DISPLAY_LIBRARY.search(mapped.path) for mapped in process.memory_maps())
