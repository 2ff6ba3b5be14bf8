"""The agents' own tools, over MCP. Usage: python -m inview.workers.mcp_server SOCKET TICKET

It decides nothing: each call goes to the agent's worker, the way a hook does.
"""

import json
import sys
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from ..hookshim import shim

server = MCPServer("inview", log_level="ERROR")
tool = server.tool(structured_output=False)


def _call(name: str, **arguments: Any) -> str:
    try:
        secret = Path(sys.argv[2]).read_bytes().partition(b"\n")[0]
        reply = json.loads(
            shim.ask(secret, json.dumps({"name": name, "arguments": arguments}).encode(), shim.TOOL_LABEL)
        )
    except OSError as error:
        raise ToolError(f"inview cannot be reached: {error}") from None
    if "error" in reply:
        raise ToolError(reply["error"])
    return reply["text"]


@tool
def send_mail(to: str, text: str) -> str:
    """Send mail to a teammate by name, or to `owner`. Any answer comes to you by itself, so do not poll for it.

    Mail to `owner` notifies a person. Use it for a decision or news that they must not miss, and never for progress.
    """
    return _call("send_mail", to=to, text=text)


@tool
def reply(id: int, text: str) -> str:
    """Reply to whoever sent you the mail with this id: a teammate, or the owner, who is then notified."""
    return _call("reply", id=id, text=text)


@tool
def read_inbox() -> str:
    """Get your waiting mail now. Otherwise it comes when your turn ends."""
    return _call("read_inbox")


@tool
def list_team() -> str:
    """List the owner, and each agent's sight and activity. Give no work to one that is out_of_sight or down."""
    return _call("list_team")


@tool
def task_add(text: str, to: str = "") -> str:
    """Add a task, and assign it if `to` names a teammate."""
    return _call("task_add", text=text, to=to or None)


@tool
def task_assign(id: int, to: str) -> str:
    """Assign a task to a teammate, who is told by mail."""
    return _call("task_assign", id=id, to=to)


@tool
def task_done(id: int, text: str = "") -> str:
    """Mark a task as done. `text` is your report, which goes to whoever added it, so send no mail as well."""
    return _call("task_done", id=id, text=text)


@tool
def task_list() -> str:
    """List the open tasks."""
    return _call("task_list")


if __name__ == "__main__":
    server.run()
