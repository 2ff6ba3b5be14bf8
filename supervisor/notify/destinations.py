"""Where the owner can be reached. A URL is a secret, so everything that is shown or logged uses `name`."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...config.team import VARIABLE
from . import desktop

DESKTOP = "desktop"
NO_DESTINATION = (
    "inview has no way to reach you, so cards will show only in `inview status` and `inview top`. "
    "Add a URL under `notify:` in the config, then try it with `inview notify test`."
)
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]*)://")


@dataclass(frozen=True)
class Destination:
    name: str
    written: str = field(repr=False)

    @property
    def key(self) -> str:
        """Names its receipt. It stays the same when the list is reordered, or a variable's value changes."""
        return hashlib.sha256(self.written.encode("utf-8", "replace")).hexdigest()[:16]

    @property
    def variable_error(self) -> str | None:
        missing = [name for name in VARIABLE.findall(self.written) if not os.environ.get(name)]
        return f"the variable {missing[0]} is not set" if missing else None

    @property
    def url(self) -> str:
        return VARIABLE.sub(lambda match: os.environ.get(match[1], ""), self.written).strip()


def destinations(urls: Sequence[str], on_desktop: bool) -> list[Destination]:
    found = {DESKTOP: Destination(DESKTOP, DESKTOP)} if on_desktop and desktop.may_exist() else {}
    for number, url in enumerate(urls, 1):
        hint = _SCHEME.match(url) or VARIABLE.match(url)
        found.setdefault(url, Destination(f"URL {number} ({hint[1]})" if hint else f"URL {number}", url))
    return list(found.values())
