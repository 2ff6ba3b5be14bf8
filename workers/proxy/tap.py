"""Reads a copy of one request and its response, and reports on them. What it cannot read is forwarded all the same."""

import contextlib
import json
import re
import time
import uuid
import zlib
from collections.abc import Callable, Iterator

import brotli
import zstandard

from ..engines.decoding import decode_json
from ..engines.facts import Spent
from .formats import Format, format_of
from .reports import Answered, Aside, Asked, ProxySettings, Report, RequestFailed, Unreadable, Used

BYTES_A_TOKEN = 4  # for a provider that reports no usage
_FILE_NAME = r"\S{0,60}"


def _decoder(encoding: str) -> Callable[[bytes], bytes]:
    match encoding.lower():
        case "gzip" | "deflate":
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress
        case "br":
            return brotli.Decompressor().process
        case "zstd":
            return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress
    return bytes


class Tap:
    def __init__(self, number: int, settings: ProxySettings, report: Callable[[Report], None]) -> None:
        self._number, self._settings, self._report = number, settings, report
        self._format: Format | None = None  # It is None when there is nothing more to report.
        self._is_turn = self._streamed = False
        self._decode: Callable[[bytes], bytes] = bytes
        self._unread = bytearray()
        self._request_size = self._estimated_output = 0

    @contextlib.contextmanager
    def _reading(self, what: str, may_be_cut: bool = False) -> Iterator[None]:
        """No failure to read may disturb the traffic. Only the kind of error is reported, as its text may quote it."""
        try:
            yield
        except Exception as error:
            if not (may_be_cut and isinstance(error, json.JSONDecodeError)):
                self._report(Unreadable(what, type(error).__name__))

    def request(self, path: str, encoding: str, body: bytes) -> None:
        if not (kind := format_of(path)):
            return
        with self._reading("a request"):
            body = _decoder(encoding)(body)
            exchange = kind(decode_json(body))
            if self._settings.tools and exchange.is_side:
                self._report(Aside(self._number, open=True))
            else:
                pattern = re.escape(self._settings.mail_line) + _FILE_NAME
                lines = {line for text in exchange.user_texts() for line in re.findall(pattern, text)}
                self._report(Asked(self._number, tuple(exchange.results()), tuple(lines)))
                self._is_turn = True
            self._format, self._request_size = exchange, len(body)

    def response(self, status: int, content_type: str, encoding: str) -> None:
        self._streamed, self._decode = content_type != "application/json", _decoder(encoding)
        if status >= 300:  # The provider's own words are left out, since they may quote the key.
            self.end(f"HTTP status {status}")

    def feed(self, chunk: bytes) -> None:
        if not (exchange := self._format):
            return
        with self._reading("a response"):
            self._unread += (text := self._decode(chunk))
            if self._streamed and b"\n" in text:
                *lines, self._unread = self._unread.split(b"\n")
                for line in lines:
                    self._read_line(exchange, line)
        if exchange.closed:  # An engine may act on this, or hang up, before the stream itself ends.
            self.end()

    def _read_line(self, exchange: Format, line: bytearray, may_be_cut: bool = False) -> None:
        if not line.startswith(b"data:"):
            return
        if (data := bytes(line[5:].strip())) == b"[DONE]":
            exchange.closed = True
            return
        self._estimated_output += 1
        with self._reading("a response", may_be_cut):
            exchange.take(decode_json(data))

    def end(self, error: str | None = "the answer was cut short") -> None:
        """`error` is what to say if the answer is not complete. None means that the engine hung up."""
        exchange, self._format = self._format, None
        if not exchange:
            return
        if self._streamed:
            self._read_line(exchange, self._unread, may_be_cut=True)
        elif self._unread:
            self._estimated_output = len(self._unread) // BYTES_A_TOKEN
            with self._reading("a response", may_be_cut=True):
                exchange.take(decode_json(bytes(self._unread)))
        if self._is_turn:
            calls = tuple(exchange.calls.values())
            self._report(Answered(self._number, calls) if exchange.complete else RequestFailed(self._number, error))
        else:
            self._report(Aside(self._number, open=False))
        with self._reading("the usage in a response"):
            self._report_usage(exchange, hung_up=error is None)

    def _report_usage(self, exchange: Format, hung_up: bool) -> None:
        if exchange.usage:
            counts = exchange.counts()
        elif exchange.complete or (hung_up and self._estimated_output):
            counts = self._request_size // BYTES_A_TOKEN, self._estimated_output, 0, 0
        else:
            return
        self._report(Used(Spent(time.time(), uuid.uuid4().hex, exchange.model, *counts)))
