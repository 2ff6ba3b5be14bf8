"""Has a fake engine use the agents' mail and task tools."""

import json
import shlex
import subprocess

from inview.hookshim import shim


def tool_step(name, **arguments):
    """As a step of a turn."""
    return f'run:printf %s {shlex.quote(_request(name, arguments))} | sh -c "$INVIEW_HOOK {shim.TOOL_LABEL}"'


def use_tool(crew, agent, name, **arguments):
    """From outside, with no turn."""
    command = f"{crew.desk(agent).journal('start')[-1]['hook']} {shim.TOOL_LABEL}"
    done = subprocess.run(command, shell=True, input=_request(name, arguments), capture_output=True, text=True)
    return json.loads(done.stdout)


def _request(name, arguments):
    return json.dumps({"name": name, "arguments": arguments})
