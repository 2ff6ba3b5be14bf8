"""Points Copilot at the mock model, offline and as a custom provider."""

import json
from pathlib import Path
from typing import Any

from ..facts import Rehearsal, Setup
from ..interface import MockSetup

_MODEL = "gpt-4.1"


class CopilotMockSetup(MockSetup):
    def __init__(self, setup: Setup) -> None:
        self._folder = Path(setup.agent.cwd)

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        config = home / ".copilot"
        config.mkdir(parents=True, exist_ok=True)
        (config / "config.json").write_text(json.dumps({"trustedFolders": [str(self._folder.resolve())]}))
        (config / "settings.json").write_text(json.dumps({"banner": "never"}))
        env = {
            "COPILOT_HOME": str(config),
            "COPILOT_OFFLINE": "true",
            "COPILOT_MODEL": _MODEL,
            "COPILOT_PROVIDER_BASE_URL": f"{model_url}/v1",
            "COPILOT_PROVIDER_API_KEY": "made-up-for-the-mock-model",
            "COPILOT_PROVIDER_MODEL_ID": _MODEL,  # This decides the tools, whatever `--model` says.
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "500000",
        }
        return Rehearsal(env)

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "create", {"path": str(path), "file_text": text}

    def harmless_call(self, path: Path) -> tuple[str, Any]:
        return "view", {"path": str(path)}
