"""Makes a mock model speak as Amazon Bedrock does: Anthropic's events, in AWS's binary frames."""

import base64
import dataclasses
import json
import struct
import zlib
from urllib.parse import unquote

from inview.workers.mock.wire import whole

_HEADERS = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}


def _frame(event):
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in _HEADERS.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event.partition(b"data: ")[2].strip()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def serve_as_bedrock(model):
    """Returns the variables that send Claude Code to it."""
    as_anthropic = model.respond

    def respond(path, body):
        profile, _, action = unquote(path).removeprefix("/model/").rpartition("/")
        if not action.startswith("invoke"):
            return whole({"message": "The mock has no such path."}, 404)
        # Bedrock's answers name the model as Anthropic does, whatever the profile that was asked for.
        name, stream = profile.rpartition("anthropic.")[2], action.endswith("stream")
        response = as_anthropic("/v1/messages", body | {"model": name, "stream": stream})
        if not response.streamed:
            return response
        headers = {"content-type": "application/vnd.amazon.eventstream"}
        return dataclasses.replace(response, parts=tuple(map(_frame, response.parts)), headers=headers)

    model.respond = respond
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": model.url,
        "AWS_ENDPOINT_URL": model.url,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
