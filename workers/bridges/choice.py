"""Picks the bridge that an agent's config names."""

from ...config.bridges import BridgeName
from .hooks.bridge import HooksBridge
from .interface import Bridge, BridgeContext
from .proxy.bridge import ProxyBridge

# A plugin hands its events to the same shim, so from here it looks like hooks.
_BRIDGES: dict[BridgeName, type[Bridge]] = {
    "hooks": HooksBridge,
    "plugin": HooksBridge,
    "proxy": ProxyBridge,
    "none": Bridge,
}


def make_bridge(context: BridgeContext) -> Bridge:
    return _BRIDGES[context.run.agent.bridge](context)
