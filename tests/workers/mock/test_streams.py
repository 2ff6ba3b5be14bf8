"""The mock model streams as the real APIs do."""

import http.client
import json
import threading
from urllib.parse import urlsplit

import pytest

from inview.workers.mock.script import Answer
from inview.workers.mock.server import MockModel

ASKED = [{"role": "user", "content": "Go."}]
COMMON = {"model": "m", "stream": True, "tools": [{"name": "run"}]}
BODIES = {
    "/v1/messages": COMMON | {"messages": ASKED, "thinking": {"type": "adaptive"}},
    "/v1/chat/completions": COMMON | {"messages": ASKED, "stream_options": {"include_usage": True}},
    "/v1/responses": COMMON | {"input": ASKED},
    "/v1beta/models/m:streamGenerateContent": {
        "contents": [{"role": "user", "parts": [{"text": "Go."}]}],
        "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
    },
}


@pytest.mark.parametrize("path", BODIES)
def test_thoughts_and_text_come_in_pieces_while_the_call_is_held_back(path):
    gate = threading.Event()
    with MockModel() as model:
        model.on("Go.", Answer("onetwosix", (("the_tool", {}),), calls_after=gate, thinking="HmmHmmHmm"))
        connection = http.client.HTTPConnection(urlsplit(model.url).netloc, timeout=30)
        connection.request("POST", path, json.dumps(BODIES[path]))
        response = connection.getresponse()
        early = b""
        while b'"six"' not in early:
            line = response.readline()
            assert line, "The text did not come in pieces."
            early += line
        assert b"Hmm" in early
        assert b'"one"' in early

        threading.Timer(0.5, gate.set).start()  # later than a stream that is not held would end
        while b"the_tool" not in (line := response.readline()):
            assert line, "The call never came."
        assert gate.is_set()
        rest = response.read()
        assert any(name in rest for name in (b"thinking_tokens", b"reasoning_tokens", b"thoughtsTokenCount"))
