"""Starts the fake engine. It finds inview's hook in `$INVIEW_HOOK`, so there is nothing to inject."""

import uuid

from ..facts import Cause, Launch, Limits
from ..interface import Launcher


class FakeLauncher(Launcher):
    def launch(self, limits: Limits | None) -> Launch:
        setup = self.setup
        conversation = setup.conversation or str(uuid.uuid4())
        return Launch(
            argv=[*setup.agent.command, "--home", str(setup.private), "--session", conversation, *setup.agent.args],
            env=setup.env,
            cwd=setup.folder,
            conversation=conversation,
            resumed=(setup.private / f"{conversation}.jsonl").exists(),
        )

    def causes(self) -> list[Cause]:
        if "--no-hooks" not in self.setup.agent.args:
            return []
        return [Cause("Its --no-hooks argument turns hooks off.", "Remove --no-hooks from the config, and reload it.")]
