"""One process's connection to the bus. Sending never blocks and may drop, so `requests.py` asks again."""

import contextlib
import functools
import itertools
import logging
import operator
import os
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Self

import msgspec
import zmq

from ...config.errors import UserError
from ...config.paths import is_private_folder
from .messages import VERSION, Inspect, ListTeam, Message, Refused, TaskOrder

MAX_BYTES = 8 << 20
EVERYONE = "*"
_REMEMBERED_REPLIES = 64

log = logging.getLogger(__name__)


class Packet(msgspec.Struct, array_like=True):
    version: int
    sent: float  # on the machine's monotonic clock, which all processes share
    expires: float | None  # its sender has stopped waiting by then, so it must not be acted on
    ref: int  # pairs a request with its reply, which has the negative; 0 expects none
    body: msgspec.Raw


class Incoming(msgspec.Struct, frozen=True):
    sender: str  # stamped by the broker
    message: Message
    ref: int
    sent: float


_PACKETS = msgspec.msgpack.Decoder(Packet)
_MESSAGES: msgspec.msgpack.Decoder[Any] = msgspec.msgpack.Decoder(
    functools.reduce(operator.or_, Message.__subclasses__())
)


def open_socket(kind: int) -> zmq.Socket:
    socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.maxmsgsize = MAX_BYTES
    socket.reconnect_ivl = 50
    if kind == zmq.ROUTER:
        socket.router_handover = True  # A restarted process takes its name back.
    return socket


def bind_if_gone(socket: zmq.Socket, path: str) -> None:
    """Peers that are connected stay so. The supervisor makes the folder again, and this waits until it has."""
    if not os.path.exists(path) and is_private_folder(os.path.dirname(path)):
        with contextlib.suppress(zmq.ZMQError):
            socket.bind(f"ipc://{path}")


class Link:
    """Frames are [peer, packet]: the addressee on the way to the broker, the sender on the way from it."""

    def __init__(self, socket: zmq.Socket) -> None:
        self.socket = socket
        self._refs = itertools.count(secrets.randbits(48) + 1)  # so that no reply to an earlier run matches
        self._replies: OrderedDict[tuple[str, int], Message] = OrderedDict()

    @classmethod
    def connect(cls, path: str, name: str | None = None) -> Self:
        socket = open_socket(zmq.DEALER)
        socket.identity = (name or f"owner:{secrets.token_hex(8)}").encode()
        socket.immediate = True  # Nothing queues up for an absent broker, to arrive stale.
        socket.connect(f"ipc://{path}")
        return cls(socket)

    @classmethod
    def subscribe(cls, path: str) -> Self:
        socket = open_socket(zmq.SUB)
        socket.subscribe(b"")
        socket.connect(f"ipc://{path}")
        return cls(socket)

    @classmethod
    def listen(cls, path: str) -> Self:
        """For requests that must get through while the broker is dead."""
        socket = open_socket(zmq.ROUTER)
        socket.bind(f"ipc://{path}")
        return cls(socket)

    def close(self) -> None:
        self.socket.close()

    def send(self, to: str, message: Message, ref: int = 0, expires: float | None = None) -> bool:
        body = msgspec.Raw(msgspec.msgpack.encode(message))
        packet = msgspec.msgpack.encode(Packet(VERSION, time.monotonic(), expires, ref, body))
        if len(packet) > MAX_BYTES:  # ZeroMQ would drop the connection, and the next message with it.
            raise UserError(f"This is larger than the {MAX_BYTES >> 20} MB that one message can carry.")
        try:
            self.socket.send_multipart([to.encode(), packet], zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def new_ref(self) -> int:
        return next(self._refs)

    def reply(self, request: Incoming, message: Message) -> None:
        if request.ref <= 0:
            return
        if not _only_reads(request.message):
            self._replies[request.sender, request.ref] = message
            if len(self._replies) > _REMEMBERED_REPLIES:
                self._replies.popitem(last=False)
        self.send(request.sender, message, -request.ref)

    def receive(self, most: int = 1000) -> Iterator[Incoming]:
        for _ in range(most):
            try:
                frames = self.socket.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                return
            if not (incoming := _decode(frames)):
                continue
            if (earlier := self._replies.get((incoming.sender, incoming.ref))) is not None:
                self.reply(incoming, earlier)  # A repeated request is answered again, not done again.
            else:
                yield incoming

    def serve(self, handle: Callable[[Incoming], Message | None]) -> None:
        """Answer each request that has arrived with what `handle` returns, or with the `UserError` that it raises."""
        for incoming in self.receive():
            try:
                answer = handle(incoming)
            except UserError as refusal:
                answer = Refused(text=str(refusal))
            if answer is not None:
                self.reply(incoming, answer)


def _only_reads(request: Message) -> bool:
    """Such a request is safe to carry out twice, and its reply can be large, so the reply is not remembered."""
    return isinstance(request, Inspect | ListTeam) or (isinstance(request, TaskOrder) and request.action == "list")


def _decode(frames: list[bytes]) -> Incoming | None:
    try:
        sender, packet = frames[0].decode() if frames[1:] else "", _PACKETS.decode(frames[-1])
        if packet.version != VERSION:
            raise ValueError(f"it is version {packet.version}, not {VERSION}")
        if packet.expires is not None and packet.expires < time.monotonic():
            return None
        return Incoming(sender, _MESSAGES.decode(packet.body), packet.ref, packet.sent)
    except (ValueError, RecursionError) as error:
        log.warning("Dropped a message from %r: %s", frames[0][:60], error)
        return None
