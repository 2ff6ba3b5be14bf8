"""The ticket is the file that ties an engine's hooks to this run.

The secret is in a file because engines strip variables, and other users can read arguments.
"""

import json
import secrets
from pathlib import Path

from ...config.paths import replace_file
from ..engines.fault_guard import GuardedEngine

_NO_ANSWER = "inview cannot be reached to check this MCP tool call. Try it again in a moment."


def new_secret() -> str:
    return secrets.token_hex(16)


def issue_ticket(engine: GuardedEngine, secret: str) -> None:
    """Its second line tells the shim what to refuse, and how, when the worker does not answer."""
    ticket = Path(engine.setup.hook[-1])
    for old in ticket.parent.glob("ticket-*"):
        old.unlink()
    rule = json.dumps([*engine.mcp_rule, engine.refusal(_NO_ANSWER)])
    replace_file(str(ticket), f"{secret}\n{rule}".encode())
