"""The broker passes messages on and stamps each with its sender. It holds no state and no policy."""

import contextlib

import zmq

from .bus.link import EVERYONE, bind_if_gone, open_socket
from .process.service import Service


def main() -> None:
    service = Service("broker")
    peers, news = open_socket(zmq.ROUTER), open_socket(zmq.PUB)
    peers.sndhwm = peers.rcvhwm = 10_000
    sockets = {service.paths.socket("bus"): peers, service.paths.socket("news"): news}
    for path, socket in sockets.items():
        socket.bind(f"ipc://{path}")
    everyone = EVERYONE.encode()

    def pass_on() -> None:
        # A message for a full or absent peer is dropped. Snapshots are repeated and requests are asked again.
        with contextlib.suppress(zmq.Again):
            for _ in range(1000):
                match peers.recv_multipart(zmq.NOBLOCK):
                    case [sender, to, packet] if to == everyone:
                        news.send_multipart([sender, packet], zmq.NOBLOCK)
                    case [sender, to, packet] if to:
                        peers.send_multipart([to, sender, packet], zmq.NOBLOCK)

    service.loop.watch(peers, pass_on)
    for is_due in service.turns(1):
        for path, socket in sockets.items() if is_due else ():
            bind_if_gone(socket, path)


if __name__ == "__main__":
    main()
