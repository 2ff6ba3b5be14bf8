"""How inview reads the fake engine, whose program is in `workers/fake/`. It is the smallest with every witness."""

from ..facts import Setup
from ..generic.hooks import ContractDialect
from ..interface import Engine
from .launch import FakeLauncher
from .recap import FakeRecapReader
from .screen import FakeScreenReader
from .transcript import FakeTranscriptReader


class Fake(Engine):
    product = "The fake engine"
    launcher_type = FakeLauncher
    recap_type = FakeRecapReader
    hook_shell = "sh"
    version_args = ("--version",)
    reads_screen = True
    takes_mail_after_tools = True
    has_transcript = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.launcher = FakeLauncher(setup)
        self.hooks = ContractDialect()
        self.screen = FakeScreenReader()
        self.transcript = FakeTranscriptReader(setup)


ENGINE = Fake
