"""The values of `bridge`, and what each can do. Code asks for a trait, and never compares the name."""

from typing import Literal, NamedTuple

BridgeName = Literal["hooks", "plugin", "proxy", "none"]


class BridgeTraits(NamedTuple):
    reports: bool  # inview hears of the engine's work, so the agent can be in or out of sight.
    replies: bool  # The engine waits for inview's answer, which can carry mail and refuse a tool.
    proxied: bool = False  # The reports come from the model's traffic, so the agent needs a `proxy` entry.


BRIDGES: dict[BridgeName, BridgeTraits] = {
    "hooks": BridgeTraits(reports=True, replies=True),
    "plugin": BridgeTraits(reports=True, replies=True),
    "proxy": BridgeTraits(reports=True, replies=False, proxied=True),
    "none": BridgeTraits(reports=False, replies=False),
}
