"""Points Qwen Code at the mock model."""

import json
from pathlib import Path
from typing import Any

from ..facts import Rehearsal
from ..interface import MockSetup


class QwenMockSetup(MockSetup):
    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "openai"}},
            "tools": {"approvalMode": "default"},
            "permissions": {"allow": ["write_file"]},  # Its pre-tool hook comes only after approval.
            # These side calls would take the model's scripted answers.
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False, "enableAutoSkill": False},
        }
        (home / ".qwen").mkdir(parents=True, exist_ok=True)
        (home / ".qwen/settings.json").write_text(json.dumps(settings))
        model = {"OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": "made-up", "OPENAI_MODEL": "qwen3-coder-plus"}
        return Rehearsal({"QWEN_HOME": str(home / ".qwen"), **model})

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "write_file", {"file_path": str(path), "content": text}

    def harmless_call(self, path: Path) -> tuple[str, Any]:
        return "read_file", {"file_path": str(path)}
