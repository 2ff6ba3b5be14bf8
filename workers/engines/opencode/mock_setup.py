"""Points OpenCode at the mock model, as its only provider."""

import json
from pathlib import Path
from typing import Any

from ..facts import Rehearsal
from ..interface import MockSetup


class OpenCodeMockSetup(MockSetup):
    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        options = {"baseURL": f"{model_url}/v1", "apiKey": "made-up"}
        config = {
            "model": "mock/mock",
            "enabled_providers": ["mock"],
            "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}}},
            "permission": {"bash": "ask"},
        }
        folder = home / ".config/opencode"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "opencode.json").write_text(json.dumps(config))
        folders = {"XDG_CONFIG_HOME": str(home / ".config"), "XDG_DATA_HOME": str(home / ".local/share")}
        off = {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")}
        # No plugin loads until OpenCode has tried to install its plugin library.
        return Rehearsal(folders | off | {"npm_config_offline": "true"})

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "write", {"filePath": str(path), "content": text}

    def harmless_call(self, path: Path) -> tuple[str, Any]:
        return "read", {"filePath": str(path)}
