"""The proxy bridge: what it reads, what it passes on, and an engine with no module behind it."""

import contextlib
import dataclasses
import gzip
import http.client
import json
import socket
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import brotli
import psutil
import pytest
import zstandard

from inview.config.errors import UserError
from inview.supervisor.client import team_control
from inview.supervisor.process.loop import Loop
from inview.workers.bridges.proxy.sidecar import Sidecar
from inview.workers.mock import anthropic, chat, responses
from inview.workers.mock.script import Answer, Tokens, use
from inview.workers.mock.server import MockModel
from inview.workers.proxy.reports import Answered, Aside, Asked, ProxySettings, RequestFailed, Unreadable, Used
from inview.workers.proxy.tap import Tap
from support import ROOT
from support.crew import WAIT_TIMEOUT, alive, throughout, until

LINE = "Read /mail/mail-1.md"
TOOLS = [{"name": "run"}]
ENCODINGS = {"": bytes, "gzip": gzip.compress, "br": brotli.compress, "zstd": zstandard.compress}
APIS = {"/v1/messages": anthropic, "/v1/chat/completions": chat, "/v1/responses": responses}

# What it reads


def body_for(path, items=({"role": "user", "content": LINE},), **more):
    conversation = {"input" if path.endswith("responses") else "messages": list(items)}
    return {"model": "m", "tools": TOOLS, "stream_options": {"include_usage": True}} | conversation | more


def tapped(path, body, answer, encoding="", cut=None, tools=True):
    """The reports on one exchange, whose response comes a byte at a time."""
    api, reports = APIS[path.removesuffix("/count_tokens")], []
    response = api.response(api.request(path, body), answer, Tokens(100, 10, 30))
    tap = Tap(1, ProxySettings("", "", tools, "Read /mail"), reports.append)
    tap.request(path, encoding, ENCODINGS[encoding](json.dumps(body).encode()))
    tap.response(response.status, encoding)
    for byte in ENCODINGS[encoding](response.body)[:cut]:
        tap.feed(bytes([byte]))
    tap.end()
    return reports


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("path", APIS)
def test_calls_and_usage_are_read_from_every_api_and_encoding(path, stream, encoding):
    answer = Answer("Sûr.", calls=(("first", {"secret": 1}), ("second", {})))
    asked, answered, used = tapped(path, body_for(path, stream=stream), answer, encoding)
    assert (asked.number, asked.results, asked.mail_lines) == (1, (), (LINE,))
    assert [(call.name, call.input) for call in answered.calls] == [("first", None), ("second", None)]
    assert (used.spent.model, used.spent.input, used.spent.output, used.spent.cache_read) == ("m", 100, 10, 30)


@pytest.mark.parametrize(
    ("path", "result"),
    [
        ("/v1/messages", {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": LINE}]}),
        ("/v1/chat/completions", {"role": "tool", "tool_call_id": "c", "content": LINE}),
        ("/v1/responses", {"type": "function_call_output", "call_id": "c", "output": LINE}),
    ],
)
def test_a_line_in_the_history_or_in_a_tools_result_is_no_mail(path, result):
    items = [{"role": "user", "content": LINE}, {"role": "assistant", "content": "Looking."}, result]
    assert tapped(path, body_for(path, items), Answer("Done."))[:2] == [
        Asked(1, ("c",), ()),
        Answered(1, message="Done."),
    ]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("path", APIS)
def test_the_prompt_and_the_last_message_are_read_from_every_api(path, stream):
    body = body_for(path, [{"role": "user", "content": "Mend\nthe fence."}], stream=stream)
    asked, answered, _ = tapped(path, body, Answer("C'est fait.\n\nSûr."))
    assert (asked.prompt, answered.message) == ("Mend the fence.", "C'est fait.\n\nSûr.")


@pytest.mark.parametrize("path", APIS)
def test_a_side_request_only_costs_and_an_error_or_half_an_answer_is_no_answer(path):
    def kinds(body, answer, **options):
        return [type(report) for report in tapped(path, body, answer, **options)]

    shape = {"type": "json_schema"}
    shaped = body_for(path, response_format=shape, text={"format": shape}, output_config={"format": shape})
    assert kinds(body_for(path, tools=[]), Answer("A title")) == kinds(shaped, Answer("{}")) == [Aside, Aside, Used]
    assert kinds(body_for(path, tools=[]), Answer("Yes."), tools=False) == [Asked, Answered, Used]
    assert kinds(body_for(path, stream=True), Answer("Yes."), cut=100) == [Asked, RequestFailed]
    assert tapped(path, body_for(path), Answer("Bad key sk-1.", status=401))[1:] == [
        RequestFailed(1, "HTTP status 401")
    ]


def test_a_token_count_is_nothing_and_unreported_usage_is_estimated():
    assert not tapped("/v1/messages/count_tokens", body_for("/v1/messages"), Answer())
    path = "/v1/chat/completions"
    body = body_for(path, [{"role": "user", "content": "word" * 1000}], stream=True, stream_options=None)
    assert 1000 < tapped(path, body, Answer("Yes."))[-1].spent.input < 1100


def test_traffic_that_cannot_be_read_is_reported_without_quoting_it():
    reports = []
    Tap(1, ProxySettings("", "", True, "Read /mail"), reports.append).request("/v1/messages", "", b"sk-1 is not JSON")
    assert reports == [Unreadable("a request", "JSONDecodeError")]


# What it passes on


class Wire:
    """The proxy's real process, between a client and an upstream that the test works by hand."""

    def __init__(self):
        self.upstream = socket.create_server(("127.0.0.1", 0))
        self.upstream.settimeout(WAIT_TIMEOUT)
        self.host = f"127.0.0.1:{self.upstream.getsockname()[1]}"
        self.loop, self.reports, self.open = Loop(), [], contextlib.ExitStack()
        settings = ProxySettings("/secret/v1", f"http://{self.host}/v1", True, "Read /mail")
        self.sidecar = Sidecar(self.loop, settings, {}, self.reports.append, lambda: None)

    def send(self, path="/secret/v1/messages", body=None, headers=None):
        client = http.client.HTTPConnection(urlsplit(self.sidecar.url).netloc, timeout=WAIT_TIMEOUT)
        self.open.callback(client.close)
        client.request("POST", path, body or json.dumps(body_for("/v1/messages")).encode(), headers or {})
        return client

    def receive(self):
        connection = self.open.enter_context(self.upstream.accept()[0])
        connection.settimeout(WAIT_TIMEOUT)
        with connection.makefile("rb") as file:
            first, headers = file.readline(), http.client.parse_headers(file)
            return connection, first, dict(headers), file.read(int(headers["content-length"]))

    def outcome(self):
        until(lambda: self.sidecar.drain() or isinstance(self.reports[-1], RequestFailed))
        error = self.reports[-1].error
        self.reports[:] = [None]
        return error


@pytest.fixture
def wire():
    wire = Wire()
    with wire.open, wire.upstream, contextlib.closing(wire.loop), contextlib.closing(wire.sidecar):
        yield wire


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n"


def test_bytes_pass_unchanged_and_each_piece_arrives_before_the_next_is_sent(wire):
    body = gzip.compress(json.dumps(body_for("/v1/messages", padding="x" * (3 << 20))).encode(), 0)
    headers = {"X-Api-Key": "made-up", "Content-Encoding": "gzip", "Accept-Encoding": "gzip, br"}
    client = wire.send("/secret/v1/messages?beta=true&a=%2F+b", body, headers)
    upstream, first, forwarded, received = wire.receive()
    assert first == b"POST /v1/messages?beta=true&a=%2F+b HTTP/1.1\r\n"
    assert forwarded == headers | {"Host": wire.host, "Content-Length": str(len(body))}
    assert received == body
    upstream.sendall(STREAM + b"Content-Encoding: gzip\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\n")
    response = client.getresponse()
    assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert response.headers["Content-Encoding"] == "gzip"
    for piece in (gzip.compress(b"data: {}\n\n")[:15], b"\xff", b"not gzip at all"):
        upstream.sendall(chunk(piece))
        assert response.read(len(piece)) == piece
    upstream.sendall(chunk(b""))
    assert response.read() == b""
    assert wire.outcome() == "the answer was cut short"

    for status in (429, 307):
        client = wire.send()
        head = f"HTTP/1.1 {status} So\r\nRetry-After: 7\r\nLocation: http://{wire.host}/moved\r\nConnection: close\r\n"
        wire.receive()[0].sendall(head.encode() + b"Content-Length: 4\r\n\r\nNo\xff.")
        response = client.getresponse()
        assert (response.status, response.reason, response.read()) == (status, "So", b"No\xff.")
        assert response.headers["Retry-After"] == "7"
        assert wire.outcome() == f"HTTP status {status}"


def test_a_break_at_either_end_reaches_the_other(wire):
    for begun in (False, True):
        client = wire.send()
        upstream, *_ = wire.receive()
        if begun:
            upstream.sendall(STREAM + b"\r\n" + chunk(b": ping\n\n"))
            with client.getresponse() as response:
                response.read(1)
        client.close()
        assert upstream.recv(1) == b""
        assert wire.outcome() is None

    client = wire.send()
    with wire.receive()[0] as upstream:
        upstream.sendall(STREAM + b"\r\n" + chunk(b": ping\n\n"))
        response = client.getresponse()
    with pytest.raises(http.client.IncompleteRead):
        response.read()
    assert wire.outcome() == "the answer was cut short"

    wire.upstream.close()
    assert wire.send().getresponse().status == 502
    assert "gave no answer" in wire.outcome()


def test_without_the_secret_nothing_is_forwarded_or_reported(wire):
    for path in ("/v1/messages", "/secreT/v1/messages", "/secret/v1x/messages", f"http://{wire.host}/v1/messages"):
        assert wire.send(path).getresponse().status == 404
    wire.sidecar.drain()
    assert len(wire.reports) == 1  # that it is ready
    wire.upstream.setblocking(False)
    with pytest.raises(BlockingIOError):
        wire.upstream.accept()


# The config


def talker(upstream, **entry):
    command = [sys.executable, "-I", str(ROOT / "tests/support/talker.py")]
    return {"command": command, "bridge": "proxy", "proxy": {"variable": "MODEL_URL", "upstream": upstream}} | entry


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"proxy": {}}, "proxy.variable: `bridge: proxy` needs the name"),
        ({"proxy": {"variable": "$URL"}}, "proxy.variable: `bridge: proxy` needs the name"),
        ({"proxy": {"variable": "URL"}}, "proxy.upstream: `bridge: proxy` needs the provider's base URL"),
        (talker("example.com/v1"), "needs the provider's base URL"),
        (talker("https://example.com:port"), "needs the provider's base URL"),
        (talker("https://${HOST}/v1"), "written out"),
        (talker("https://me:hunter2@example.com"), "no user, password"),
        (talker("https://example.com/v1?key=hunter2"), "no user, password"),
        ({"bridge": "hooks"}, "no effect without `bridge: proxy`"),
        ({"checks_in": "start"}, "hears nothing until the first prompt"),
    ],
)
def test_a_wrong_proxy_is_refused_with_no_key_quoted(crew, change, said):
    crew.write({"kelly": talker("https://example.com/v1") | change})
    with pytest.raises(UserError) as refusal:
        team_control.load_team(str(crew.file))
    assert said in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_doctor_says_that_a_proxy_enforces_no_limit(crew):
    crew.write({"kelly": talker("http://127.0.0.1:9/v1", folder="kelly", folders={"write": []})})
    report = json.loads(crew.run("doctor", "--json").stdout)
    assert "cannot refuse a tool" in str(report["engines"][0]["checks"]["deny"])
    assert (report["agents"][0]["file_tools"], report["agents"][0]["shell_commands"]) == ("nothing", "nothing")
    assert "cannot refuse a tool" in " ".join(crew.run("doctor").stdout.split())


# An engine with no module


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


@pytest.fixture
def gate():
    yield (gate := threading.Event())
    gate.set()


def say(crew, line):
    crew.reaches("kelly", activity="idle")
    crew.keyboard("kelly").press(f"{line}\r".encode())


def proxy_of(crew):
    children = psutil.Process(crew.row("kelly")["worker_pid"]).children()
    return next(child for child in children if "inview.workers.proxy" in child.cmdline())


def test_no_card_while_healthy_and_mail_is_delivered_only_by_an_answer(crew, model, gate):
    crew.up({"kelly": talker(f"{model.url}/v1")}, watchdog={"grace": 20, "silence": 2})
    crew.reaches("kelly", sight="starting", activity="idle")
    flag = crew.folder / "flag"
    model.on("mail-", Answer(after=gate), Answer("No.", status=400), use("await_file", str(flag)), Answer("Done."))
    number = crew.send("kelly", "Send the invoices.")
    until(lambda: model.requests)
    crew.reaches("kelly", sight="in_sight", activity="working")
    throughout(3, lambda: crew.state_of(number) != "delivered" and crew.row("kelly")["activity"] == "working")
    crew.keyboard("kelly").press(b"\x03")
    until(lambda: len(model.requests) == 2)
    assert crew.state_of(number) != "delivered"
    crew.delivered(number)
    assert len(model.requests) == 3
    assert "Send the invoices." in Path(model.requests[-1].said.split()[-1]).read_text()

    later = crew.send("kelly", "And the receipts.")
    throughout(3, lambda: "mail-2" not in crew.inspection("kelly").screen)
    flag.touch()
    crew.delivered(later)
    assert crew.inspection("kelly").evidence.tool_hooks == 1
    assert not crew.cards()


def test_a_start_up_question_is_not_answered_and_the_mail_follows_the_owners_answer(crew, model):
    entry = talker(f"{model.url}/v1", prompt="Begin.")
    wrapper = 'printf "Trust this folder? [Y/n] "; read answer; echo "$answer" > answer; exec "$0" "$@"'
    crew.up({"kelly": entry | {"command": ["sh", "-c", wrapper, *entry["command"]]}})
    until(lambda: crew.row("kelly")["mail_wait"] == "its screen seems to ask a question")
    crew.keyboard("kelly").press(b"y\r")
    crew.delivered(1)
    assert (crew.folder / "answer").read_text() == "y\n"


def test_a_dead_proxy_is_replaced_a_cap_pauses_and_no_secret_is_kept(crew, model):
    crew.up({"kelly": talker(f"{model.url}/v1", caps={"tokens": 200})})
    model.on("", Answer("First."))
    say(crew, "one")
    tokens = until(lambda: model.spent)[0].total + 2  # with the title
    until(lambda: crew.row("kelly")["usage"]["tokens"] == tokens)
    crew.reaches("kelly", done=True, last_message="First.")
    pid, first = crew.row("kelly")["pid"], proxy_of(crew)
    secret = psutil.Process(pid).environ()["MODEL_URL"].split("/")[3]
    first.kill()
    until(lambda: not alive(first.pid))
    say(crew, "two")
    assert crew.reaches("kelly", activity="paused")["pid"] == pid
    assert model.saw("two")
    crew.card("cap")
    second = proxy_of(crew)
    crew.cli("down")
    assert not alive(second.pid)
    kept = b"".join(file.read_bytes() for file in crew.state.rglob("*") if file.is_file() and file.name != "screen.txt")
    assert secret.encode() not in kept
    assert b"First." not in b"".join(file.read_bytes() for file in crew.state.glob("logs/*"))


def test_a_cap_stops_an_agent_whose_usage_cannot_be_read(crew, model):
    respond = model.respond

    def with_usage_renamed(path, body):
        response = respond(path, body)
        return dataclasses.replace(response, parts=(response.body.replace(b'"usage"', b'"used"'),))

    model.respond = with_usage_renamed
    crew.up({"kelly": talker(f"{model.url}/v1", caps={"tokens": "1M"})})
    say(crew, "one")
    crew.card("cap", saying="proxy could not read the usage")
    crew.reaches("kelly", activity="paused")


def test_a_slow_side_request_is_excused_but_a_bypass_and_a_drill_go_silent(crew, model, gate):
    crew.up({"kelly": talker(f"{model.url}/v1")}, watchdog={"silence": 2, "grace": 2})
    model.on("/summarise", Answer("{}", after=gate))
    say(crew, "/summarise")
    until(lambda: model.requests)
    throughout(3, lambda: crew.row("kelly")["sight"] == "starting")
    gate.set()
    say(crew, f"/use {model.url}/v1")
    model.on("unseen", *[use("await_file", "never")] * 2)
    say(crew, "unseen")
    crew.reaches("kelly", sight="out_of_sight")
    crew.card("out_of_sight", "MODEL_URL")
    number = crew.send("kelly", "Later.")
    assert crew.state_of(number) == "held"
    crew.cli("restart", "kelly")
    crew.delivered(number)
    crew.cli("drill", "kelly")
    say(crew, "unseen")
    crew.reaches("kelly", sight="out_of_sight", reason="went_silent")
    assert len(crew.cards()) == 1
    proxy = proxy_of(crew)
    crew.cli("kill", "kelly")
    until(lambda: not alive(proxy.pid))


NO_PORTS = """
import socket, sys

def refuse(event, args):
    if event == "socket.bind" and args[0].family == socket.AF_INET:
        raise OSError(99, "Cannot assign requested address")

sys.addaudithook(refuse)
"""


def test_with_no_port_the_engine_runs_degraded_against_its_provider(crew, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_PORTS)
    crew.env["PYTHONPATH"] = str(tmp_path)
    crew.up({"kelly": talker(f"{model.url}/v1")})
    crew.reaches("kelly", sight="out_of_sight", reason="bridge_failed")
    crew.card("out_of_sight", "could not listen on 127.0.0.1 (Cannot assign requested address")
    assert crew.state_of(crew.send("kelly", "Wait.")) == "held"
    say(crew, "direct")
    until(lambda: model.saw("direct"))
