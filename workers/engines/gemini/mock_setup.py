"""Points Gemini CLI at the mock model."""

import json
from pathlib import Path
from typing import Any

from ..facts import Rehearsal
from ..interface import MockSetup


class GeminiMockSetup(MockSetup):
    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
        }
        (home / ".gemini").mkdir(parents=True, exist_ok=True)
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
        (home / ".gemini" / "trustedFolders.json").write_text(json.dumps({"/": "TRUST_FOLDER"}))
        return Rehearsal(
            {"GEMINI_CLI_HOME": str(home), "GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": model_url}
        )

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "write_file", {"file_path": str(path), "content": text}

    def harmless_call(self, path: Path) -> tuple[str, Any]:
        return "read_file", {"file_path": str(path)}
