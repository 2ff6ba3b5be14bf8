"""Writes down what a real worker meets. The recorder has the fork server import this at its start."""

import json
import time

import msgspec

from inview.workers.bridges.hook_socket import HookRequest
from inview.workers.bridges.socket_bridge import SocketBridge
from inview.workers.engines.fault_guard import GuardedEngine
from inview.workers.mail.runner import DeliveryRunner
from inview.workers.state.run import RunState
from inview.workers.terminal.pty import EnginePty
from inview.workers.worker import Worker

from . import recording as r

OUTPUT_EVERY = 0.25  # A spinner draws far more often than any rule can tell.


def after(kind, name):
    """Calls the decorated function with the result and the arguments of each call of this method."""

    def install(watch):
        method = getattr(kind, name)

        def watched(*arguments, **options):
            result = method(*arguments, **options)
            watch(result, *arguments)
            return result

        setattr(kind, name, watched)

    return install


def install(folder):
    """Each worker writes to a file of its own in `folder`."""
    state = {"file": None, "screen": None, "output_at": 0}
    offered, requests = set(), []

    def write(moment):
        state["file"].write(msgspec.json.encode(moment) + b"\n")

    @after(Worker, "__init__")
    def _start(_, worker, assignment, *__):
        state["file"] = open(f"{folder}/{assignment.name}.jsonl", "ab", buffering=0)  # noqa: SIM115
        write(r.Mark(time.time(), "began"))

    on_request = SocketBridge._on_request

    def on_hook(bridge, request):
        bridge._context.read_transcript()  # What the engine wrote before a hook must come before it in the recording.
        requests.append(request)
        on_request(bridge, request)

    SocketBridge._on_request = on_hook

    @after(HookRequest, "answer")
    def _hook(_, request, reply=None, *__):
        if request in requests:
            requests.remove(request)
            write(r.Hook(time.time(), request.label, json.loads(request.body), reply or None))

    @after(GuardedEngine, "read_line")
    def _line(_, engine, line, *__):
        write(r.Line(time.time(), json.loads(line)))

    @after(GuardedEngine, "find_transcripts")
    def _found(files, *_):
        if files:
            with open(f"{folder}/transcript", "w") as file:
                file.write(str(files.main))

    @after(GuardedEngine, "read_screen")
    def _screen(screen, engine, terminal):
        seen = msgspec.to_builtins(screen), tuple(row.strip() for row in terminal.rows() if "inview mail" in row)
        if seen != state["screen"]:
            state["screen"] = seen
            write(r.Screen(time.time(), *seen))

    @after(Worker, "_on_output")
    def _output(*_):
        if time.time() - state["output_at"] >= OUTPUT_EVERY:
            state["output_at"] = time.time()
            write(r.Output(time.time()))

    @after(Worker, "_on_input")
    def _keys(_, worker, keys, *__):
        write(r.Keys(time.time(), keys.decode()))

    @after(EnginePty, "type_line")
    def _typed(_, pty, line):
        write(r.Typed(time.time(), line))

    @after(RunState, "on_wake_line_entered")
    def _entered(*_):
        write(r.Entered(time.time()))

    @after(DeliveryRunner, "on_offer")
    def _offer(_, runner, waiting, *__):
        for number in set(waiting.ids) - offered:
            offered.add(number)
            write(r.Mail(time.time(), number))
