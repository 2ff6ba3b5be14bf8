"""The owner's own proxy, between inview's and the provider."""

import base64
import contextlib
import http.client
import socket
from urllib.parse import urlsplit

import pytest
from yarl import URL

from inview.config.errors import UserError
from inview.supervisor.process.loop import Loop
from inview.workers.bridges.proxy.sidecar import Sidecar
from inview.workers.proxy.outbound import outbound_proxy
from inview.workers.proxy.reports import ProxySettings
from support.crew import WAIT_TIMEOUT

ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nOK"


def chosen(upstream, **env):
    proxy = outbound_proxy(URL(upstream), env)
    return proxy and f"{proxy.url.scheme}://{proxy.url.host}:{proxy.url.port}"


@pytest.mark.parametrize(
    ("env", "proxy"),
    [
        ({"https_proxy": "p:3128"}, "http://p:3128"),
        ({"https_proxy": "me:secret@p"}, "http://p:1080"),
        ({"https_proxy": "HTTP://p/"}, "http://p:80"),
        ({"https_proxy": "https://p"}, "https://p:443"),
        ({"https_proxy": "lower:1", "HTTPS_PROXY": "upper:1", "all_proxy": "all:1"}, "http://lower:1"),
        ({"https_proxy": "", "HTTPS_PROXY": "upper:1", "all_proxy": "all:1"}, "http://upper:1"),
        ({"http_proxy": "other:1", "ALL_PROXY": "socks5h://all"}, "socks5h://all:1080"),
        ({"http_proxy": "other:1"}, None),
        ({"all_proxy": "p:1", "no_proxy": "other", "NO_PROXY": "*"}, "http://p:1"),
        ({"all_proxy": "gopher://p", "NO_PROXY": "*"}, None),
    ],
)
def test_the_proxy_is_chosen_by_scheme_and_then_by_letter_case(env, proxy):
    assert chosen("https://api.model.test/v1", **env) == proxy


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_exempt"),
    [
        ("api.model.test", "other, MODEL.test", True),
        ("model.test.", "other .model.test", True),
        ("remodel.test", "model.test", False),
        ("model.test", "other,*", False),
        ("model.test", ".", False),
        ("192.0.2.7", "name,192.0.2.0/24", True),
        ("192.0.2.7", "2.7,192.0.2.70,2001:db8::/32", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("127.0.0.1", "", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy_names_domains_and_networks(host, no_proxy, is_exempt):
    assert (chosen(f"http://{host}:8000", all_proxy="p:1", no_proxy=no_proxy) is None) == is_exempt


@pytest.mark.parametrize("given", ["gopher://me:hunter2@p:1", "me:hunter2@p:port", "http://", "http://[hunter2"])
def test_an_address_that_cannot_be_used_is_refused_without_quoting_it(given):
    with pytest.raises(UserError, match=r"^ALL_PROXY is not the address of a proxy") as refusal:
        chosen("https://model.test", ALL_PROXY=given)
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def request_with():
    """Sends a request through inview's real proxy. `{}` in a variable is a proxy that the test works by hand."""
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(WAIT_TIMEOUT)

        def accept():
            connection = stack.enter_context(listener.accept()[0])
            connection.settimeout(WAIT_TIMEOUT)
            return stack.enter_context(connection.makefile("rwb", buffering=0))

        def send(scheme, **env):
            env = {name: value.format(f"127.0.0.1:{listener.getsockname()[1]}") for name, value in env.items()}
            settings = ProxySettings("/secret", f"{scheme}://model.test", True, "Read /mail")
            loop = stack.enter_context(contextlib.closing(Loop()))
            sidecar = Sidecar(loop, settings, env, lambda _: None, lambda: None)
            stack.callback(sidecar.close)
            client = http.client.HTTPConnection(urlsplit(sidecar.url).netloc, timeout=WAIT_TIMEOUT)
            stack.callback(client.close)
            client.request("GET", "/secret/models")
            return client, accept

        yield send


def test_an_http_proxy_with_no_scheme_carries_the_request(request_with):
    client, accept = request_with("http", http_proxy="me:p%40ss@{}")
    proxy = accept()
    assert proxy.readline() == b"GET http://model.test/models HTTP/1.1\r\n"
    assert http.client.parse_headers(proxy)["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    proxy.write(ANSWER)
    assert client.getresponse().read() == b"OK"


def test_a_proxy_that_refuses_a_tunnel_is_named_by_its_variable(request_with):
    client, accept = request_with("https", ALL_PROXY="{}")
    proxy = accept()
    assert proxy.readline() == b"CONNECT model.test:443 HTTP/1.1\r\n"
    proxy.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
    response = client.getresponse()
    assert (response.status, b"through the proxy in ALL_PROXY" in response.read()) == (502, True)


def test_a_socks_proxy_is_given_the_password_and_the_name_to_look_up(request_with):
    client, accept = request_with("http", all_proxy="socks5h://me:p%40ss@{}")
    proxy = accept()
    assert b"\x02" in proxy.read(100)[2:]
    proxy.write(b"\x05\x02")
    assert proxy.read(100) == b"\x01\x02me\x04p@ss"
    proxy.write(b"\x01\x00")
    assert proxy.read(100) == b"\x05\x01\x00\x03\x0amodel.test\x00\x50"
    proxy.write(b"\x05\x00\x00\x01" + bytes(6))
    assert proxy.readline() == b"GET /models HTTP/1.1\r\n"
    assert "Proxy-Authorization" not in http.client.parse_headers(proxy)
    proxy.write(ANSWER)
    assert client.getresponse().read() == b"OK"


def test_a_proxy_that_cannot_be_used_is_never_passed_by(request_with):
    client, _ = request_with("https", https_proxy="gopher://{}")
    response = client.getresponse()
    assert (response.status, b"https_proxy is not the address of a proxy" in response.read()) == (502, True)
