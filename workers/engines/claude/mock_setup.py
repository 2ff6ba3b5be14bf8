"""Sets Claude Code up to run against the mock model."""

import json
from pathlib import Path
from typing import Any

from ..facts import Rehearsal, Setup
from ..interface import MockSetup

_KEY = "sk-ant-made-up-for-the-mock-model"
_OTHER_PROVIDERS = ("BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "MANTLE")


class ClaudeMockSetup(MockSetup):
    def __init__(self, setup: Setup) -> None:
        self._folder = Path(setup.agent.cwd)

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        config = home / ".claude"
        config.mkdir(parents=True, exist_ok=True)
        state = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {str(self._folder.resolve()): {"hasTrustDialogAccepted": True}},
        }
        (config / ".claude.json").write_text(json.dumps(state))
        settings = {"permissions": {"defaultMode": "default"}, "skipDangerousModePermissionPrompt": True}
        (config / "settings.json").write_text(json.dumps(settings))
        env = {
            "CLAUDE_CONFIG_DIR": str(config),
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": _KEY,
            "ANTHROPIC_AUTH_TOKEN": "",
            "CLAUDE_CODE_OAUTH_TOKEN": "",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",  # No `env` in a settings file can name a paid provider.
        }
        return Rehearsal(env | {f"CLAUDE_CODE_USE_{provider}": "" for provider in _OTHER_PROVIDERS})

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "Write", {"file_path": str(path), "content": text}

    def harmless_call(self, path: Path) -> tuple[str, Any]:
        return "Read", {"file_path": str(path)}
