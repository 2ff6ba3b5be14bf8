"""What the tests of Qwen Code's package share."""

import json
import re
from pathlib import Path

OLD = "11111111-1111-4111-8111-111111111111"


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content) + "\n")
    return file


def injected(engine):
    return json.loads(Path(engine.launch(None).env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"]).read_text())


def hear(engine, payload):
    hook = engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))
    assert not engine.faults
    return hook


def stored(tmp_path, folder):
    slug = re.sub(r"[^a-zA-Z0-9]", "-", str(folder))
    return write(tmp_path / f".qwen/projects/{slug}/chats/{OLD}.jsonl", {"type": "user", "cwd": str(folder)})
