"""The owner's own proxy, which requests go through on their way upstream. The variables are read as curl reads them.

aiohttp's `trust_env` will not do: it ignores `all_proxy`, and adds keys from .netrc.
"""

import ipaddress
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp
import aiohttp_socks
from aiohttp_socks import ProxyType
from yarl import URL

from ...config.errors import UserError

_DEFAULT_PORT = 1080
_SOCKS = {  # By scheme, the protocol and whether the proxy looks the name up.
    "socks": (ProxyType.SOCKS4, False),
    "socks4": (ProxyType.SOCKS4, False),
    "socks4a": (ProxyType.SOCKS4, True),
    "socks5": (ProxyType.SOCKS5, False),
    "socks5h": (ProxyType.SOCKS5, True),
}


class OutboundProxy(NamedTuple):
    variable: str  # Messages name this, since the address may hold a password.
    url: URL

    @property
    def is_socks(self) -> bool:
        return self.url.scheme in _SOCKS


def outbound_proxy(upstream: URL, env: Mapping[str, str]) -> OutboundProxy | None:
    """Raises UserError for one that cannot be used, so that it is never passed by in silence."""
    variable = _first_set(env, f"{upstream.scheme}_proxy") or _first_set(env, "all_proxy")
    if not variable or _is_exempt(upstream.raw_host or "", env.get(_first_set(env, "no_proxy") or "", "")):
        return None
    given = env[variable].strip()
    try:
        url = URL(given if "://" in given else f"http://{given}")
        if url.explicit_port is None and (url.scheme in _SOCKS or "://" not in given):
            url = url.with_port(_DEFAULT_PORT)
    except ValueError:
        url = URL()
    if not url.host or url.scheme not in ("http", "https", *_SOCKS):
        kinds = "http, https, socks4, socks4a, socks5 or socks5h"
        raise UserError(f"{variable} is not the address of a proxy. Write [SCHEME://]HOST:PORT, with {kinds}")
    return OutboundProxy(variable, url)


def make_connector(proxy: OutboundProxy | None) -> aiohttp.TCPConnector:
    """aiohttp itself sees to an HTTP proxy."""
    if not (proxy and proxy.is_socks):
        return aiohttp.TCPConnector(limit=0)
    url, (kind, looks_up) = proxy.url, _SOCKS[proxy.url.scheme]
    return aiohttp_socks.ProxyConnector(
        host=url.raw_host or "",
        port=url.port or _DEFAULT_PORT,
        proxy_type=kind,
        username=url.user,
        password=url.password,
        rdns=looks_up,
        limit=0,
    )


def _first_set(env: Mapping[str, str], name: str) -> str | None:
    return next((spelling for spelling in (name, name.upper()) if env.get(spelling, "").strip()), None)


def _is_exempt(host: str, no_proxy: str) -> bool:
    """This machine is always exempt, since a proxy elsewhere could not reach it."""
    host, entries = host.lower().rstrip("."), no_proxy.lower().replace(",", " ").split()
    if entries == ["*"] or host == "localhost":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return any(f".{host}".endswith(f".{entry.strip('.')}") for entry in entries)
    return address.is_loopback or any(_holds(entry, address) for entry in entries)


def _holds(network: str, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    try:
        return address in ipaddress.ip_network(network.strip("[]"), strict=False)
    except ValueError:
        return False
