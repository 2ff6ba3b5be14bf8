"""The proxy's process. Its arguments are two descriptors: the socket to serve, and the channel to its worker."""

import asyncio
import logging
import socket
import sys

import msgspec

from ...supervisor.process.preload import load_basics, load_modules
from .reports import Broken, ProxySettings, encode


def main() -> None:
    logging.disable()  # The library's records quote URLs and headers.
    listener, channel = (socket.socket(fileno=int(number)) for number in sys.argv[1:])
    with channel.makefile("rb") as lines:
        settings = msgspec.json.decode(lines.readline(), type=ProxySettings)
    try:
        from .server import serve  # here, so that the worker hears why it cannot be loaded
    except Exception as error:
        channel.sendall(encode(Broken(repr(error))))
    else:
        load_modules(["concurrent.futures.thread", "idna.uts46data"])  # They look up the provider's address.
        load_basics()
        asyncio.run(serve(listener, channel, settings))


if __name__ == "__main__":
    main()
