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

from ...config.text import encodable, one_line
from ..engines.decoding import decode_json
from ..engines.facts import Json, Spent
from .formats import Format, asks_a_model, format_of
from .reports import Answered, Aside, Asked, ProxySettings, Report, RequestFailed, Uncounted, Unreadable, Used

BYTES_A_TOKEN = 4  # for a provider that reports no usage
_REQUEST = "a request"
_FILE_NAME = r"\S{0,60}"
_OTHER_STREAM_LINE = re.compile(rb"\s*$|(event|id|retry)?:")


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
        self._is_turn = self._is_other_api = False
        self._streamed: bool | None = None  # It is None until the response has begun.
        self._garbled = self._failed = False  # Some of it could not be read; the provider has sent an error.
        self._decode: Callable[[bytes], bytes] = bytes
        self._unread = bytearray()
        self._request_size = self._events = self._pieces = self._bytes_written = 0

    @contextlib.contextmanager
    def _reading(self, what: str, may_be_cut: bool = False) -> Iterator[None]:
        """No failure to read may disturb the traffic. Only the kind of error is reported, as its text may quote it."""
        try:
            yield
        except Exception as error:
            if not (may_be_cut and isinstance(error, json.JSONDecodeError)):
                self._garbled |= what != _REQUEST
                self._report(Unreadable(what, type(error).__name__))

    def request(self, path: str, encoding: str, body: bytes) -> None:
        if not (kind := format_of(path)):
            self._is_other_api = asks_a_model(path)
            return
        self._format, self._request_size = kind({}), len(body)  # The answer costs, even if this cannot be read.
        with self._reading(_REQUEST):
            body = _decoder(encoding)(body)
            self._format, self._request_size = (exchange := kind(decode_json(body))), len(body)
            if self._settings.tools and exchange.is_side:
                self._report(Aside(self._number, open=True))
            else:
                pattern = re.escape(self._settings.mail_line) + _FILE_NAME
                texts = list(exchange.user_texts())
                lines = {line for text in texts for line in re.findall(pattern, text)}
                # Engines put notes of their own beside the prompt, in tags.
                prompt = next((text for text in reversed(texts) if not text.startswith("<")), "")
                self._report(Asked(self._number, tuple(exchange.results()), tuple(lines), one_line(prompt)))
                self._is_turn = True

    def response(self, status: int, encoding: str) -> None:
        self._decode = _decoder(encoding)
        if status >= 300:  # The provider's own words are left out, since they may quote the key.
            self.end(f"HTTP status {status}")
        elif self._is_other_api:
            self._report(Uncounted())

    def feed(self, chunk: bytes) -> None:
        if not (exchange := self._format):
            return
        with self._reading("a response"):
            self._unread += (text := self._decode(chunk))
            if self._streamed is None and (start := self._unread.lstrip()):
                self._streamed = not start.startswith(b"{")  # Gateways do not all give the right content type.
            if self._streamed and b"\n" in text:
                *lines, self._unread = self._unread.split(b"\n")
                for line in lines:
                    self._read_line(exchange, line)
        if exchange.closed:  # An engine may act on this, or hang up, before the stream itself ends.
            self.end()

    def _read_line(self, exchange: Format, line: bytearray, may_be_cut: bool = False) -> None:
        if not line.startswith(b"data:"):
            self._garbled |= not (may_be_cut or _OTHER_STREAM_LINE.match(line))
            return
        if (data := bytes(line[5:].strip())) == b"[DONE]":
            exchange.closed = True
            return
        with self._reading("a response", may_be_cut):
            event = decode_json(data)
            self._failed |= _is_error(event)
            exchange.take(event)
            if written := exchange.written(event):
                self._pieces += 1
                self._bytes_written += written
            self._events += 1

    def end(self, error: str | None = "the answer was cut short") -> None:
        """`error` is what to say if the answer is not complete. None means that the engine hung up."""
        exchange, self._format = self._format, None
        if not exchange:
            return
        if self._streamed:
            self._read_line(exchange, self._unread, may_be_cut=True)
        elif self._streamed is not None:
            self._read_whole(exchange)
        used = self._usage(exchange)
        if (not used or used.estimated) and self._lacks_usage(exchange):
            self._report(Uncounted())
        if not self._is_turn:
            self._report(Aside(self._number, open=False))
        elif exchange.complete:
            message = "" if exchange.calls else encodable(exchange.message)
            self._report(Answered(self._number, tuple(exchange.calls.values()), exchange.goes_on, message))
        else:
            self._report(RequestFailed(self._number, error))
        if used:
            self._report(used)

    def _read_whole(self, exchange: Format) -> None:
        self._bytes_written = len(self._unread)
        with self._reading("a response", may_be_cut=True):
            answer = decode_json(bytes(self._unread))
            exchange.closed = True
            if _is_error(answer):
                self._failed, self._bytes_written = True, 0
            exchange.take(answer)

    def _usage(self, exchange: Format) -> Used | None:
        """What the provider reported, with an estimate for whatever it did not get to."""
        counts = (0, 0, 0, 0, 0)
        if exchange.usage:
            with self._reading("the usage in a response"):
                counts = exchange.counts()
        fresh, output, read, written, for_an_hour = counts
        is_final = any(counts) and (exchange.complete or exchange.closed) and not exchange.usage_is_early
        if not is_final:
            if not (any(counts) or exchange.complete or self._bytes_written or (self._events and not self._failed)):
                return None
            if not (fresh or read or written):
                fresh = self._request_size // BYTES_A_TOKEN
            output = max(output, self._pieces, self._bytes_written // BYTES_A_TOKEN)
        spent = Spent(time.time(), uuid.uuid4().hex, str(exchange.model), fresh, output, read, written, for_an_hour)
        return Used(spent, not is_final)

    def _lacks_usage(self, exchange: Format) -> bool:
        """An answer that failed or was cut short is not expected to have any."""
        if self._failed:
            return False
        with contextlib.suppress(AttributeError):  # The request's options may be of any type.
            return self._garbled or (exchange.closed and exchange.owes_usage)
        return True


def _is_error(event: Json) -> bool:
    return bool(event.get("error")) or event.get("type") in ("error", "response.failed")
