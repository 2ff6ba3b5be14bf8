"""Starts an agent's MCP server with the command that its engine would be given, and calls its tools."""

import json
import subprocess

_COMMAND = (
    "import json, sys; from inview.config.team import TeamFile; from inview.workers.launch.setup import make_setup; "
    "print(json.dumps(make_setup(TeamFile(sys.argv[1]).current(), *sys.argv[2:], None).tools))"
)


class ToolsClient:
    def __init__(self, crew, name, python, cwd=None):
        """`python` is the one that runs the team. The server gets none of the team's variables."""
        ask = [python, "-P", "-c", _COMMAND, crew.client.paths.team, name, crew.row(name)["run"]]
        command = json.loads(subprocess.run(ask, env=crew.env, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout)
        env = {"HOME": str(crew.folder), "PYTHONPATH": str(crew.folder)}
        self._server = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self):
        client = {"name": "test", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        assert self._ask("tools/list")["tools"]
        return self

    def __exit__(self, *_):
        with self._server:
            self._server.kill()

    def call(self, tool, **arguments):
        result = self._ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._server.stdin, flush=True)

    def _ask(self, method, **params):
        self._send(id=method, method=method, params=params)
        answer = self._server.stdout.readline()
        assert '"result"' in answer, answer or "the server has ended"
        return json.loads(answer)["result"]
