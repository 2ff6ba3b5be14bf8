"""Listens for the shim, and knows what can stop it from calling."""

import contextlib
import os

from msgspec.structs import replace

from ....config.text import one_line
from ....supervisor.bus.messages import Cause
from ....supervisor.process.shared_use import PROCESS_ERRORS
from ...engines.common.programs import run_helper
from ...launch.pipeline import LaunchPlan, Step
from ...launch.quiet_shell import quiet_variables, spoiled_replies
from ...launch.setup import missing_python
from ...launch.startup_files import HookRunner
from ..hook_socket import HookRequest
from ..interface import BridgeContext
from ..socket_bridge import SocketBridge
from .handler import HookHandler

_SHIM_TIMEOUT = 60.0


class HooksBridge(SocketBridge):
    def __init__(self, context: BridgeContext) -> None:
        super().__init__(context)
        self._handler = HookHandler(context.run, context.read_transcript)
        self._launch_env = self._run.engine.setup.env

    def open(self) -> None:
        try:
            self._listen()
        except OSError as error:
            self._run.evidence.on_bridge_error(f"inview could not set up its own socket or files: {error}.")

    def launch_step(self) -> Step:
        return self._quieten_shell

    def _quieten_shell(self, plan: LaunchPlan) -> LaunchPlan:
        self._launch_env = plan.launch.env | quiet_variables(self._hook_runner(plan.launch.env))
        return replace(plan, launch=replace(plan.launch, env=self._launch_env))

    def on_started(self, pid: int) -> None:
        self._handler.on_started(pid)

    def on_enter(self) -> None:
        self._handler.nested_filter.on_enter()

    def _on_hook(self, request: HookRequest) -> None:
        self._handler.answer(request)

    def observed_causes(self) -> list[Cause]:
        causes = super().observed_causes()
        if problem := self._handler.unreadable:
            remedy = "The engine must send the JSON that inview's page on engines describes."
            causes.append(Cause(f"Its hooks arrive, but inview cannot read them: {one_line(problem)}.", remedy))
        return causes

    def search_for_causes(self) -> list[Cause]:
        causes = []
        if not os.path.exists(self._socket_path):
            causes.append(Cause(f"inview's own socket, {self._socket_path}, is gone."))
        if gone := missing_python(self._run.engine.setup.hook[0]):
            causes.append(gone)
        elif problem := self._shim_problem():
            causes.append(Cause(f"inview's hook program cannot run: {one_line(problem)}."))
        else:
            causes += spoiled_replies(self._hook_runner(self._engines_variables()))
        return causes + self._run.engine.causes()

    def _hook_runner(self, env: dict[str, str]) -> HookRunner:
        engine = self._run.engine
        return HookRunner(engine.traits.hook_shell, engine.setup.hook, env, engine.setup.agent.cwd)

    def _engines_variables(self) -> dict[str, str]:
        """A launcher may have changed those that the engine was given."""
        if caller := self._handler.nested_filter.caller:
            with contextlib.suppress(*PROCESS_ERRORS):
                return caller.environ() or self._launch_env
        return self._launch_env

    def _shim_problem(self) -> str | None:
        *program, _socket, _ticket = self._run.engine.setup.hook
        try:
            result = run_helper([*program, os.devnull, os.devnull], {}, None, _SHIM_TIMEOUT, b"{}")
        except OSError as error:
            return str(error)
        return (result.stderr.strip().splitlines() or ["it failed"])[-1] if result.returncode else None
