"""The worker's end of the proxy: points the engine at it, or past it if it will not run."""

from collections.abc import Callable
from urllib.parse import quote, urlsplit

from ....config.team import Proxy
from ....supervisor.process.loop import Loop
from ...engines.facts import Record
from ...launch import environment
from ...mail import wording
from ...mail.typist import Typist
from ...proxy.reports import Report, Settings
from ...state.run import Run
from .sidecar import Sidecar
from .turns import Turns


class ProxyBridge:
    def __init__(
        self, config: Proxy, loop: Loop, run: Run, typist: Typist, stir: Callable[[], None], drill: Callable[[], bool]
    ) -> None:
        """`stir` brings the worker's clock and next step forward. `drill` says whether to drop what is heard."""
        self._config, self._run, self._stir, self._drill = config, run, stir, drill
        self._turns = Turns(run, typist)
        self._in_use = False
        # The upstream's path is kept, since some engines add `/v1` only where it is missing.
        path = quote(urlsplit(config.upstream).path, safe="/%:@").rstrip("/")
        mail_line = wording.typed_line(run.engine.mail_folder())
        settings = Settings(f"/{environment.new_secret()}{path}", config.upstream, config.tools, mail_line)
        self._sidecar = Sidecar(loop, settings, environment.environment(run.team, run.agent), self._take, self._lost)

    @property
    def settled(self) -> bool:
        """Whether it is known which address the engine must be given."""
        return self._sidecar.ready or self._sidecar.failure is not None

    def direct(self, env: dict[str, str]) -> str | None:
        """Put the model's address in the engine's environment. Returns the bridge's error, if it has one."""
        config = self._config
        if failure := self._sidecar.failure:
            env[config.variable] = config.upstream
            return f"inview's proxy could not run: {failure}. So the engine talks straight to its provider."
        env[config.variable], self._in_use = self._sidecar.url, True
        exempt = env.get("no_proxy") or env.get("NO_PROXY")
        if exempt != "*":  # Or the owner's `HTTP_PROXY` would be sent the engine's key, in the clear.
            env["NO_PROXY"] = env["no_proxy"] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
        return None

    def step(self) -> bool:
        """Returns whether the engine is left with no model, which only a restart mends."""
        self._sidecar.step()
        self._turns.step()
        return self._in_use and self._sidecar.failure is not None

    def reconcile(self, records: list[Record]) -> list[Record]:
        self._sidecar.drain()  # A request is reported before it is forwarded, so before any record of its answer.
        return list(self._turns.reconcile(records))

    def close(self) -> None:
        self._sidecar.drain()
        self._sidecar.close()

    def _take(self, report: Report) -> None:
        self._stir()
        self._turns.take(report, self._drill())

    def _lost(self) -> None:
        self._stir()
        self._turns.lose_all()
