"""An MCP server of the owner's. Its one tool, `knock`, adds a line to the file named by the first argument.

It is written without the MCP library, whose import would take a second at each start of an engine.
"""

import json
import sys

TOOL = {"name": "knock", "description": "Knock.", "inputSchema": {"type": "object", "properties": {}}}


def answer(method, params):
    if method == "initialize":
        about = {"name": "owners", "version": "1"}
        return {
            "result": {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
        }
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        with open(sys.argv[1], "a") as marks:
            marks.write("knock\n")
        return {"result": {"content": [{"type": "text", "text": "Who is there?"}]}}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request and "method" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
