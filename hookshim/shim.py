"""Usage: python -I -S shim.py SOCKET TICKET [LABEL] < event

Hands one hook event to the agent's worker and prints the reply. Always exits 0, silently.
It runs on every tool call, so it imports only what the interpreter has loaded anyway.
The ticket's first line is this run's secret. Its second says how to refuse an MCP tool if the worker does not answer.
"""

import _signal  # pyright: ignore[reportMissingImports]
import _socket
import posix
import sys

TOOL_LABEL = "inview-tool"  # a call of the agent's own tools, which is no hook
ECHO_LABEL = "inview-echo"  # The event is its own reply, which shows what a shell adds to one.
HOLDING = b"\1"  # The worker sends this ahead of a reply that waits for the owner, however long that takes.

connected = []


def give_up(*_: object) -> None:
    if not connected:
        raise TimeoutError
    # A reply that has arrived is still read. A later one fails in the worker, which then offers its mail again.
    connected[0].shutdown(_socket.SHUT_RDWR)


def read_all(descriptor: int) -> bytes:
    chunks = []
    while chunk := posix.read(descriptor, 1 << 18):
        chunks.append(chunk)
    return b"".join(chunks)


def ask(secret: bytes, event: bytes, label: str) -> bytes:
    worker = _socket.socket(_socket.AF_UNIX)
    worker.connect(sys.argv[1])
    connected[:] = [worker]
    worker.sendall(b"%b %d %d %b\n%b" % (secret, posix.getpid(), len(event), label.encode(), event))
    reply = posix.read(worker.fileno(), 1 << 18)
    if reply[:1] == HOLDING:
        _signal.alarm(0)
        reply = reply[1:]
    reply += read_all(worker.fileno())
    if reply[-1:] != b"\0":
        raise ConnectionError
    return reply[:-1]


def unanswered(rule: bytes, event: bytes, label: str) -> bytes:
    import json
    import re

    name, tool_field, mcp_pattern, refusal = json.loads(rule)
    fields = json.loads(event)
    if fields.get("hook_event_name", label) == name and re.match(mcp_pattern, fields[tool_field]):
        return json.dumps(refusal).encode()
    return b""


def main() -> None:
    label = "".join(sys.argv[3:4])
    try:
        secret, _, rule = read_all(posix.open(sys.argv[2], posix.O_RDONLY)).partition(b"\n")
    except OSError:  # An earlier run's hook. The worker should hear of it.
        secret = rule = b"-"
    _signal.signal(_signal.SIGALRM, give_up)
    _signal.alarm(4)
    event = read_all(0)
    try:
        reply = event if label == ECHO_LABEL else ask(secret, event, label)
    except OSError:
        reply = unanswered(rule, event, label)
    while reply:
        reply = reply[posix.write(1, reply) :]


if __name__ == "__main__":
    try:
        main()
    finally:
        posix._exit(0)
