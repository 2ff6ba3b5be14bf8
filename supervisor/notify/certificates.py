"""Keeps the trusted certificates in memory. Their files belong to Python, and are read anew for each connection."""

import contextlib
import os
import ssl
from pathlib import Path

import certifi

from ...config.paths import replace_file


class Certificates:
    def __init__(self) -> None:
        for_requests = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or certifi.where()
        paths = {
            "REQUESTS_CA_BUNDLE": for_requests,
            "SSL_CERT_FILE": ssl.get_default_verify_paths().cafile,
            "certifi": certifi.where(),
        }
        self._users = {user: path for user, path in paths.items() if path}
        self._contents: dict[str, bytes] = {}
        for path in set(self._users.values()):
            with contextlib.suppress(OSError):
                self._contents[path] = Path(path).read_bytes()

    def replace_missing(self, prefix: str) -> None:
        """Have this process use a copy of each file that has gone. The copies' paths start with `prefix`."""
        for user, path in self._users.items():
            if path in self._contents and not os.path.exists(path):
                with contextlib.suppress(OSError):
                    self._use_copy(user, f"{prefix}.{user}.pem", self._contents[path])

    def _use_copy(self, user: str, copy: str, contents: bytes) -> None:
        replace_file(draft := f"{copy}-{os.getpid()}", contents)  # Other tries may be writing it too.
        os.replace(draft, copy)
        if user == "certifi":
            certifi.where = lambda: copy
        else:
            os.environ[user] = copy
