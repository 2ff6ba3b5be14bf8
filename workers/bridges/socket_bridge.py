"""What the hooks and proxy bridges share: the agent's socket, which also carries its own tools, and drills."""

import contextlib
import logging
import math
import os

from ...config.paths import Paths
from ...config.text import count
from ...hookshim.shim import TOOL_LABEL
from ...supervisor.bus.messages import Cause
from ..launch.ticket import issue_ticket, new_secret
from .hook_socket import HookRequest, HookSocket
from .interface import Bridge, BridgeContext

log = logging.getLogger(__name__)


class SocketBridge(Bridge):
    def __init__(self, context: BridgeContext) -> None:
        super().__init__(context)
        self._socket_path = Paths(self._run.team.state_dir).socket("hooks", self._run.agent.name)
        self._socket: HookSocket | None = None
        self._secret = new_secret()
        self._drill_until = 0.0

    def drill(self, seconds: float | None) -> None:
        log.info("Drill: dropping reports %s", "for the rest of this run" if seconds is None else f"for {seconds:g} s")
        self._drill_until = self._context.loop.now + (math.inf if seconds is None else seconds)

    def observed_causes(self) -> list[Cause]:
        bad = self._socket.bad_secrets if self._socket else 0
        return [Cause(f"{count(bad, 'hook')} came with a wrong or old secret.")] if bad else []

    def renew_files(self) -> None:
        if self._socket:
            self._socket.listener.renew_if_gone()
            if not os.path.exists(self._run.engine.setup.hook[-1]):
                with contextlib.suppress(OSError):
                    issue_ticket(self._run.engine, self._secret)

    def _listen(self) -> None:
        """Raises OSError."""
        self._socket = HookSocket(self._context.loop, self._socket_path, self._secret, self._on_request)
        issue_ticket(self._run.engine, self._secret)

    @property
    def _in_drill(self) -> bool:
        return self._context.loop.now < self._drill_until

    def _on_request(self, request: HookRequest) -> None:
        self._context.on_report()
        self._run.pause.hold()  # If a pause is pending, this is a safe moment: the engine starts no other hook.
        if request.label == TOOL_LABEL:
            self._context.tools.call(request.body, request.answer, self._run.wants_mail)
        elif self._in_drill:
            request.answer()
        else:
            self._on_hook(request)

    def _on_hook(self, request: HookRequest) -> None:
        request.answer()
