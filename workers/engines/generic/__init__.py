"""Any program that inview has no package for. It may speak the `$INVIEW_HOOK` contract of docs/engines.md."""

from ..facts import Setup
from ..interface import Engine, Launcher
from .hooks import ContractDialect
from .screen import ReportedStateReader


class GenericEngine(Engine):
    product = "The engine"
    launcher_type = Launcher

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.launcher = Launcher(setup)
        self.hooks = ContractDialect()
        self.screen = ReportedStateReader()


ENGINE = GenericEngine
