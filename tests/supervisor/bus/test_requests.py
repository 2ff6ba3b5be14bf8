"""Request, retry and reply, between two links with no broker."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import zmq

from inview.config.errors import UserError
from inview.supervisor.bus import messages as m
from inview.supervisor.bus import requests
from inview.supervisor.bus.link import MAX_BYTES, Link
from inview.supervisor.bus.mail_size import check_mail_size
from inview.supervisor.bus.requests import NoAnswer, PendingRequests, ask_and_wait


class Peers:
    """An asker, and an addressee that starts listening only when a test first uses it."""

    def __init__(self, path):
        self._path, self._addressee = path, None
        self.asker = Link.connect(path)

    @property
    def addressee(self):
        self._addressee = self._addressee or Link.listen(self._path)
        return self._addressee

    def serve_once(self, handle):
        assert self.addressee.socket.poll(10_000)
        self.addressee.serve(handle)

    def close(self):
        self.asker.close()
        self.addressee.close()


@pytest.fixture
def peers():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        peers = Peers(f"{folder}/bus")
        yield peers
        peers.close()


@pytest.fixture
def wire(monkeypatch):
    """A link that records what is sent on it, with a clock that the test moves."""
    wire = SimpleNamespace(now=100.0, sent=[], connected=True, new_ref=iter(range(1, 99)).__next__)

    def send(to, message, ref, expires):
        if wire.connected:
            wire.sent.append((wire.now - 100, ref, expires))
        return wire.connected

    wire.send = send
    monkeypatch.setattr(requests, "time", SimpleNamespace(monotonic=lambda: wire.now))
    return wire


def run_for(seconds, wire, pending):
    for _ in range(seconds * 1000):
        wire.now += 0.001
        pending.resend_due()


def test_a_request_is_repeated_with_back_off_and_expires_before_its_sender_gives_up(wire):
    pending, replies = PendingRequests(wire), []
    pending.ask("router", m.Ping(), replies.append, timeout=4)
    run_for(5, wire, pending)
    assert [round(at, 1) for at, _, _ in wire.sent] == [0, 0.1, 0.3, 0.7, 1.5, 2.5, 3.5]
    assert {(ref, expires) for _, ref, expires in wire.sent} == {(1, 103.5)}
    assert replies == [None] and not pending


def test_a_request_with_no_timeout_is_asked_until_it_is_answered_once(wire):
    pending, replies = PendingRequests(wire), []
    wire.connected = False
    pending.ask("router", m.Ping(), replies.append)
    run_for(60, wire, pending)
    wire.connected = True
    pending.resend_due()
    assert pending and [expires for _, _, expires in wire.sent] == [None]
    for _ in range(2):
        pending.on_reply(SimpleNamespace(ref=-1, message=m.Done()))
    assert replies == [m.Done()] and not pending


def test_the_blocking_ask_outlasts_an_absent_addressee_and_a_lost_request(peers):
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask_and_wait, peers.asker, "router", m.Ping(), 30)
        peers.serve_once(lambda incoming: None)
        peers.serve_once(lambda incoming: m.Done("here"))
        assert reply.result() == m.Done("here")


def test_the_blocking_ask_raises_a_refusal_and_a_timeout(peers):
    started = time.monotonic()
    with pytest.raises(NoAnswer, match=r"No answer from router within 0\.2 s"):
        ask_and_wait(peers.asker, "router", m.Ping(), 0.2)
    assert time.monotonic() - started >= 0.2
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask_and_wait, peers.asker, "router", m.Ping(), 30)
        peers.serve_once(lambda incoming: m.Refused("no"))
        with pytest.raises(UserError, match=r"^no$"):
            reply.result()


@pytest.mark.parametrize(
    ("message", "times"),
    [
        (m.Pause("why"), 1),
        (m.TaskOrder("key", "add"), 1),
        (m.Inspect(), 2),
        (m.ListTeam(), 2),
        (m.TaskOrder("key", "list"), 2),
    ],
)
def test_only_the_reply_to_a_request_that_changes_something_is_remembered(peers, message, times):
    handled = []

    def handle(incoming):
        handled.append(incoming.message)
        return m.Done()

    assert peers.addressee and peers.asker.socket.poll(10_000, zmq.POLLOUT)
    for _ in range(2):
        assert peers.asker.send("kelly", message, ref=7)
        peers.serve_once(handle)
        assert peers.asker.socket.poll(10_000)
        assert [incoming.ref for incoming in peers.asker.receive()] == [-7]
    assert handled == [message] * times


def test_a_message_too_large_to_send_is_refused_and_not_kept(peers):
    pending = PendingRequests(peers.asker)
    with pytest.raises(UserError, match="8 MB"):
        pending.ask("router", m.Send("key", "kelly", "x" * MAX_BYTES), print)
    assert not pending


def test_mail_is_measured_in_bytes():
    check_mail_size("x" * 2**20)
    with pytest.raises(UserError, match="limit of 1 MB"):
        check_mail_size("é" * (2**19 + 1))
