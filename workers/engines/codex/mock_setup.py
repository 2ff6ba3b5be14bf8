"""Sets Codex up to run against the mock model."""

from pathlib import Path
from typing import Any

from ..facts import Rehearsal, Setup
from ..interface import MockSetup
from .settings import inline_toml


class CodexMockSetup(MockSetup):
    def __init__(self, setup: Setup) -> None:
        self._folder = setup.agent.cwd

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        # Codex makes its sandbox helper only in a home that is outside the temp folder, so it gets its own.
        codex_home, temp = home / ".codex", home / "tmp"
        for folder in (codex_home, temp):
            folder.mkdir(parents=True, exist_ok=True)
        (codex_home / "config.toml").write_text(
            'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
            "[features]\napps = false\nplugins = false\n"
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{model_url}/v1"\nenv_key = "MOCK_MODEL_KEY"\n'
            f'[projects.{inline_toml(self._folder)}]\ntrust_level = "trusted"\n'
        )
        env = {"CODEX_HOME": str(codex_home), "TMPDIR": str(temp), "MOCK_MODEL_KEY": "made-up"}
        # Without this setting the sandbox leaves its mount points in /tmp.
        return Rehearsal(env, ("-c", "sandbox_workspace_write.exclude_slash_tmp=true"))

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"

    def harmless_call(self, path: Path) -> tuple[str, Any]:
        return "mcp__inview.list_team", {}  # It reads files with a shell, whose sandbox may not run on this machine.
