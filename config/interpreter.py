"""Commands that run one of inview's modules in a new process, wherever inview is installed.

Python finds a `pip install --user` by way of HOME, and a `--target` folder by way of PYTHONPATH. An engine's tools and
doctor's trials have neither as the owner has them, so the command itself names such folders.
"""

import os
import site
import sys
from functools import cache

# With -S, these folders can go before the system's packages, as they do for the owner, and their .pth files count.
_START = (
    "import runpy,site,sys;"
    "[site.addsitedir(sys.argv.pop(1)) for _ in range(int(sys.argv.pop(1)))];"
    "site.main();"
    "runpy.run_module(sys.argv.pop(1),None,'__main__',True)"
)


def module_command(module: str, isolated: bool = False) -> list[str]:
    """`isolated` is for a process that gets an agent's variables, whose PYTHONPATH may have any module in it."""
    python = [sys.executable, "-I" if isolated else "-P"]
    if folders := _other_package_folders():
        return [*python, "-S", "-c", _START, str(len(folders)), *folders, module]
    return [*python, "-m", module]


@cache
def _other_package_folders() -> list[str]:
    """Where packages are installed for this process, apart from the interpreter's own folders."""
    own = site.getsitepackages()
    return [folder for folder in sys.path if os.path.isabs(folder) and folder not in own and _has_packages(folder)]


def _has_packages(folder: str) -> bool:
    try:
        return os.path.isdir(f"{folder}/inview/workers") or any(n.endswith(".dist-info") for n in os.listdir(folder))
    except OSError:
        return False
