"""All that inview knows about particular engines. No code outside this package knows an engine's formats.

`interface.py` says what an engine must provide, and `facts.py` has the terms that it translates into. Workers reach an
engine only through `fault_guard.py`. Each engine is a package that defines `ENGINE`, and a preset names that package.
`fake/` is the smallest one to copy.
"""

import importlib
import pkgutil
from functools import cache

from .interface import Engine


@cache
def all_engines() -> dict[str, type[Engine]]:
    names = [info.name for info in pkgutil.iter_modules(__path__) if info.ispkg]
    packages = {name: importlib.import_module(f".{name}", __name__) for name in names}
    return {name: package.ENGINE for name, package in packages.items() if hasattr(package, "ENGINE")}


def engine_named(name: str) -> type[Engine]:
    """It loads only that one, for a command that must start quickly."""
    return importlib.import_module(f".{name}", __name__).ENGINE
