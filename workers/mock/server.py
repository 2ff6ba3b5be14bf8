"""The mock model's HTTP server, on loopback.

Each API is a module beside this one, with `request(path, body) -> Request | None` (None: not its path)
and `response(request, answer, tokens) -> Response`.
"""

import contextlib
import importlib
import json
import pkgutil
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from .script import Answer, ModelRequest, Step, Tokens
from .wire import Gate, Response, whole

STREAM_SECONDS = 0.12  # A stream's events are spread over this time.

_MODULES = [
    importlib.import_module(f".{info.name}", __package__)
    for info in pkgutil.iter_modules([str(Path(__file__).parent)])
    if info.name != "server"
]
_APIS = [module for module in _MODULES if hasattr(module, "response")]


class MockModel:
    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []  # the conversation's turns, as they arrive
        self.spent: list[Tokens] = []  # what it reported for each of those that it answered
        self.answered_at: list[float] = []  # when each of those answers began, just before its first byte
        self._scripts: list[tuple[str, deque[Step]]] = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def on(self, cue: str, *steps: Step) -> None:
        """Answer the next requests that contain `cue` with these steps. The newest script goes first."""
        with self._lock:
            self._scripts.insert(0, (cue, deque(steps)))

    def forget(self) -> None:
        """Drop the steps not yet taken."""
        with self._lock:
            self._scripts.clear()

    def saw(self, text: str) -> bool:
        return any(text in request.said for request in self.requests)

    def respond(self, path: str, body: dict[str, Any]) -> Response:
        for api in _APIS:
            if request := api.request(path, body):
                return api.response(request, *self._answer(request))
        return whole({"error": {"message": "The mock model has no such path."}}, 404)

    def _answer(self, request: ModelRequest) -> tuple[Answer, Tokens]:
        if request.side:
            return Answer("Done.", thinking=""), Tokens(1, 1)
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            steps = next((steps for cue, steps in self._scripts if steps and cue in request.said), None)
            step = steps.popleft() if steps else Answer("Done.")
        answer = step if isinstance(step, Answer) else step(request)
        if answer.after:
            answer.after.wait()
        # Different on every turn, so that a count that skips or repeats one cannot come out right.
        tokens = Tokens(
            100 + 7 * number, 10 + number, cache_read=30 + number, cache_write=5, cache_write_1h=2, thinking=4
        )
        if answer.status == 200:
            self.spent.append(tokens)
            self.answered_at.append(time.time())
        return answer, tokens


class _Server(ThreadingHTTPServer):
    model: MockModel


class _Handler(BaseHTTPRequestHandler):
    server: _Server  # pyright: ignore[reportIncompatibleVariableOverride]
    protocol_version = "HTTP/1.1"  # for chunks
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        response = self.server.model.respond(self.path, json.loads(body or "{}"))
        framing = {"transfer-encoding": "chunked"} if response.streamed else {"content-length": str(len(response.body))}
        with contextlib.suppress(ConnectionError):  # Esc hangs up on a slow answer.
            self.send_response(response.status)
            for name, value in (response.headers | framing | {"connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            if response.streamed:
                self._stream(response)
            else:
                self.wfile.write(response.body)

    def _stream(self, response: Response) -> None:
        for part in response.parts:
            if isinstance(part, Gate):
                part.wait()
            else:
                time.sleep(STREAM_SECONDS / len(response.parts))
                self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass
