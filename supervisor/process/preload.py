"""Loads what Python would otherwise load on first use. By then an upgrade may have replaced or removed its files."""

import codecs
import contextlib
import encodings
import importlib
import pkgutil
import sys
from collections.abc import Iterable

_CODECS = ("ascii", "latin-1", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "idna", "punycode", "unicode-escape")
_MODULES = ("_strptime", "ast", "unicodedata")  # The last two format a traceback.


def load_modules(names: Iterable[str]) -> None:
    """A module that this version of Python or of a library lacks is not needed either."""
    for name in names:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def load_codecs(names: Iterable[str]) -> None:
    for name in names:
        with contextlib.suppress(LookupError):
            codecs.lookup(name)


def load_every_codec() -> None:
    load_codecs(module.name for module in pkgutil.iter_modules(encodings.__path__))


def load_basics() -> None:
    """For a long-lived process, once it has made its own imports."""
    load_codecs(_CODECS)
    load_modules(_MODULES)
    # Since Python 3.15, the standard library defers some of its own imports. Nothing here uses pools of processes.
    load_modules([name for name in getattr(sys, "lazy_modules", ()) if not name.startswith("concurrent.")])
