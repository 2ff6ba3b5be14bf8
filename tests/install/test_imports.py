"""What inview imports is declared, and what a worker may need later is loaded before it starts."""

import ast
import codecs
import configparser
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

from support import ROOT

FOLDERS = ("config", "hookshim", "supervisor", "workers")
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")
REQUIREMENTS = SETUP["options"]["install_requires"].split()


def nodes(path):
    return ast.walk(ast.parse(Path(path).read_text()))


def imports(tree, package=None):
    """Relative ones count only if `package` is given."""
    for node in tree:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            yield importlib.util.resolve_name("." * node.level + (node.module or ""), package)


def normal(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_setup_cfg_declares_just_the_packages_that_are_imported_and_gives_each_a_floor():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    modules = {name.partition(".")[0] for path in paths for name in imports(nodes(path))} - sys.stdlib_module_names
    providers = importlib.metadata.packages_distributions()
    assert {normal(providers[module][0]) for module in modules} == set(map(normal, REQUIREMENTS))
    assert [requirement for requirement in REQUIREMENTS if ">=" not in requirement] == []


def test_setup_cfg_lists_every_package():
    found = [path.parent.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("__init__.py")]
    assert set(SETUP["options"]["packages"].split()) == {".".join(("inview", *path.parts)) for path in found}


def test_a_worker_has_loaded_every_module_and_codec_that_its_code_and_the_prices_name():
    code = "import sys, inview.workers.__main__ as server; server.warm_up(); print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout.split())
    assert "inview.workers.worker" in loaded
    needed = {"_strptime"}
    for name in loaded:
        if name.startswith(("inview.", "genai_prices.")) and (spec := importlib.util.find_spec(name)).origin:
            functions = [node for node in nodes(spec.origin) if isinstance(node, ast.FunctionDef)]
            if name != "inview.hookshim.shim":  # It is a program of its own.
                needed.update(imports((node for body in functions for node in ast.walk(body)), spec.parent))
            texts = (node.value for node in nodes(spec.origin) if isinstance(node, ast.Constant))
            for text in (text for text in texts if re.fullmatch(r"(utf|latin|cp\d|iso-8859)[\w-]*|ascii", str(text))):
                needed.add(codecs.lookup(text).incrementaldecoder.__module__)
    assert "genai_prices" in loaded
    assert needed - loaded == set()
