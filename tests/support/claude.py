"""What the tests of Claude Code's package share."""

import json

import support

RECORDINGS = support.RECORDINGS / "claude"


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content) + "\n")
    return file
