"""One module per engine. Each defines `ENGINE`, a subclass of `base.Engine`; a preset names the module."""

import importlib
import pkgutil
from functools import cache

from .base import Engine


@cache
def all_engines() -> dict[str, type[Engine]]:
    modules = {info.name: importlib.import_module(f".{info.name}", __name__) for info in pkgutil.iter_modules(__path__)}
    return {"generic": Engine} | {name: module.ENGINE for name, module in modules.items() if hasattr(module, "ENGINE")}
