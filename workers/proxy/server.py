"""The reverse proxy. It passes bytes on as they come, and shows a copy to a `Tap`."""

import asyncio
import hmac
import itertools
import os
import socket
from collections.abc import Callable, Mapping

import aiohttp
from aiohttp import web
from yarl import URL

from ...config.errors import UserError
from .outbound import OutboundProxy, make_connector, outbound_proxy
from .reports import ProxySettings, Ready, Report, encode
from .tap import Tap

CONNECT_TIMEOUT = 30.0  # the only time limit
_LONGEST_HEADER = 1 << 16
_ONE_HOP = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
}


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    dropped = _ONE_HOP | {name.strip() for name in headers.get("Connection", "").lower().split(",")}
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


def _error(status: int, message: str) -> web.Response:
    """In a shape that the clients of both providers show."""
    error = {"type": "api_error", "message": f"inview's proxy: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)


def _make_session(proxy: OutboundProxy | None) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=make_connector(proxy),
        proxy=proxy.url if proxy and not proxy.is_socks else None,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        max_field_size=_LONGEST_HEADER,
    )


class Relay:
    def __init__(self, settings: ProxySettings, report: Callable[[Report], None]) -> None:
        self._settings, self._report = settings, report
        self._upstream = URL(settings.upstream)
        self._proxy: OutboundProxy | None = None
        self._refusal: str | None = None
        try:
            self._proxy = outbound_proxy(self._upstream, os.environ)
        except UserError as error:
            self._refusal = str(error)
        self._session = _make_session(self._proxy)
        self._numbers = itertools.count(1)

    def _target(self, raw_path: str) -> URL | None:
        prefix = self._settings.prefix
        given, rest = raw_path[: len(prefix)], raw_path[len(prefix) :]
        if not hmac.compare_digest(given.encode(errors="replace"), prefix.encode()) or rest[:1] not in ("", "/", "?"):
            return None
        return URL(str(self._upstream).rstrip("/") + rest, encoded=True)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not (target := self._target(request.raw_path)):
            return _error(404, "this is not the base URL of this run.")
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return _error(426, "WebSockets are not carried. Use HTTP.")
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await request.content.read()
        tap = Tap(next(self._numbers), self._settings, self._report)
        if request.method == "POST":
            tap.request(target.path, request.headers.get("Content-Encoding", ""), body)
        try:
            return await self._forward(request, target, body, tap)
        finally:
            tap.end(None)  # Unless it has ended already, the engine has hung up.

    async def _forward(self, request: web.BaseRequest, target: URL, body: bytes, tap: Tap) -> web.StreamResponse:
        if self._refusal:
            tap.end(self._refusal)
            return _error(502, f"{self._refusal}.")
        try:
            answer = await self._session.request(
                request.method, target, headers=_end_to_end(request.headers), data=body or None, allow_redirects=False
            )
        except Exception as error:  # The SOCKS library's errors have no common class, and the engine needs an answer.
            through = f" through the proxy in {self._proxy.variable}" if self._proxy else ""
            tap.end(problem := f"{target.host} gave no answer{through} ({type(error).__name__})")
            return _error(502, f"{problem}.")
        async with answer:  # Leaving it early closes the connection, which stops the model.
            tap.response(answer.status, answer.headers.get("Content-Encoding", ""))
            response = web.StreamResponse(
                status=answer.status, reason=answer.reason, headers=_end_to_end(answer.headers)
            )
            try:
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    tap.feed(chunk)
                    await response.write(chunk)
            except (aiohttp.ClientError, OSError):
                if not request.transport or request.transport.is_closing():
                    return response
                request.transport.close()  # With no last chunk, so that the engine sees the break too.
            tap.end()
        return response


async def serve(listener: socket.socket, channel: socket.socket, settings: ProxySettings) -> None:
    """Until the worker's end of `channel` closes."""
    from_worker, to_worker = await asyncio.open_connection(sock=channel)

    def report(message: Report) -> None:
        to_worker.write(encode(message))  # Buffered, so a worker that is not listening holds no request up.

    server = web.Server(
        Relay(settings, report).handle,
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,
        max_field_size=_LONGEST_HEADER,
    )
    await asyncio.get_running_loop().create_server(server, sock=listener)
    report(Ready())
    await from_worker.read()
