"""The worker's end of the proxy. It points the engine at the proxy, or past it if the proxy will not run."""

import logging
from functools import partial
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from ....supervisor.bus.messages import Cause
from ...engines.facts import Record
from ...launch.environment import environment
from ...launch.pipeline import LaunchPlan, Step
from ...launch.ticket import new_secret
from ...mail import wording
from ...proxy.reports import ProxySettings, Report
from ..interface import BridgeContext
from ..socket_bridge import SocketBridge
from .sidecar import Sidecar
from .turns import TurnBuilder

log = logging.getLogger(__name__)


class ProxyBridge(SocketBridge):
    """An agent has one bridge, so any hook that the engine also sends gets an empty reply."""

    _sidecar: Sidecar

    def __init__(self, context: BridgeContext) -> None:
        super().__init__(context)
        assert self._run.agent.proxy
        self._config = self._run.agent.proxy
        self._turns = TurnBuilder(self._run)
        self._in_use = False

    def open(self) -> None:
        run, config = self._run, self._config
        # The upstream's path is kept, since some engines add `/v1` only where it is missing.
        path = quote(urlsplit(config.upstream).path, safe="/%:@").rstrip("/")
        mail_line = wording.typed_line(run.engine.mail_folder())
        settings = ProxySettings(f"/{new_secret()}{path}", config.upstream, config.tools, mail_line)
        env = environment(run.team, run.agent)
        self._sidecar = Sidecar(self._context.loop, settings, env, self._on_report, self._on_lost)
        try:
            self._listen()
        except OSError as error:
            log.warning("The agent has no team tools, since their socket could not be set up: %s", error)

    def close(self) -> None:
        self._sidecar.drain()
        self._sidecar.close()

    @property
    def ready(self) -> bool:
        return self._sidecar.ready or self._sidecar.failure is not None

    def launch_step(self) -> Step:
        if failure := self._sidecar.failure:
            if not self._run.engine.traits.has_transcript:
                self._run.spend.on_counting("inview's proxy could not run.", "proxy")
            return partial(self._bypass_proxy, failure)
        self._in_use = True
        return partial(self._use_proxy, self._sidecar.url)

    def _use_proxy(self, url: str, plan: LaunchPlan) -> LaunchPlan:
        env = plan.launch.env | {self._config.variable: url}
        exempt = env.get("no_proxy") or env.get("NO_PROXY")
        if exempt != "*":  # Otherwise the owner's `HTTP_PROXY` would be sent the engine's key, in the clear.
            env["NO_PROXY"] = env["no_proxy"] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
        return replace(plan, launch=replace(plan.launch, env=env, bridge_error=None))

    def _bypass_proxy(self, failure: str, plan: LaunchPlan) -> LaunchPlan:
        env = plan.launch.env | {self._config.variable: self._config.upstream}
        error = f"inview's proxy could not run: {failure}. So the engine talks straight to its provider."
        return replace(plan, launch=replace(plan.launch, env=env, bridge_error=error))

    @property
    def engine_has_started(self) -> bool:
        """A proxy hears nothing until the first prompt, so only the terminal shows that the engine has started."""
        run = self._run
        if run.engine.traits.reads_screen or run.hook_times:
            return True
        return bool(run.output_times) and run.shown_activity == "idle"

    def step(self) -> str | None:
        self._sidecar.step()
        if self._turns.step():
            self._context.on_report()
        failure = self._in_use and self._sidecar.failure
        return f"inview's proxy died and could not be replaced: {failure}." if failure else None

    def reconcile(self, records: list[Record]) -> list[Record]:
        self._sidecar.drain()  # A request is reported before it is forwarded, so before any record of its answer.
        return list(self._turns.reconcile(records))

    def search_for_causes(self) -> list[Cause]:
        heard = f"inview hears only the model requests that are sent to the address it put in {self._config.variable}"
        if self._config.tools:
            heard += ", and that offer the model tools (see `proxy.tools`)"
        return [Cause(f"{heard}.")]

    def _on_report(self, report: Report) -> None:
        self._context.on_report()
        self._turns.on_report(report, self._in_drill)

    def _on_lost(self) -> None:
        self._context.on_report()
        self._turns.on_proxy_lost()
