"""Claude Code."""

import json
import uuid
from pathlib import Path

from .base import Engine, Json
from .facts import Launch, Rehearsal

_HOOK_TIMEOUT = 30
_MOCK_KEY = "sk-ant-made-up-for-the-mock-model"


class Claude(Engine):
    product = "Claude Code"
    version_args = ("--version",)

    def launch(self) -> Launch:
        setup = self.setup
        handler: Json = {"type": "command", "command": setup.hook[0], "args": setup.hook[1:], "timeout": _HOOK_TIMEOUT}
        settings = {"disableAllHooks": False, "hooks": {name: [{"hooks": [handler]}] for name in self.events}}
        file = setup.private / "settings.json"
        file.write_text(json.dumps(settings))
        conversation = str(uuid.uuid4())
        argv = [*setup.agent.command, "--settings", str(file), "--session-id", conversation, *setup.agent.args]
        return Launch(argv=argv, env=setup.env, conversation=conversation)

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_MOCK_KEY[-20:]]},
            "projects": {str(Path(self.setup.agent.cwd).resolve()): {"hasTrustDialogAccepted": True}},
        }
        (home / ".claude.json").write_text(json.dumps(state))
        env = {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": _MOCK_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return Rehearsal(env, ("--permission-mode", "default"))


ENGINE = Claude
