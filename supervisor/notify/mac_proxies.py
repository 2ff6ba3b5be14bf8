"""Turns macOS's proxy settings into variables.

With no such variable, urllib asks the system for them, in a way that can crash a process that was forked.
"""

import os
import re
import subprocess
import sys

_TIMEOUT = 5


def put_in_environment() -> None:
    """Call this before a forked process sends to a URL. The owner's own variables come first, as they do for urllib."""
    if sys.platform != "darwin":
        return
    from urllib.request import getproxies_environment  # Apprise has loaded it. A team with no URL is spared it.

    if not getproxies_environment():
        os.environ.update(variables_from(_settings()))


def variables_from(settings: str) -> dict[str, str]:
    """It takes what `scutil --proxy` prints. Deeper lines than these are for single network interfaces."""
    values = dict(re.findall(r"^  (\w+) : (\S+)$", settings, re.MULTILINE))
    exceptions = [host.lstrip("*") for host in re.findall(r"^    \d+ : (\S+)$", settings, re.MULTILINE)]
    variables = {"no_proxy": ",".join(["localhost", "127.0.0.1", "::1", *exceptions])}
    for scheme in ("HTTP", "HTTPS"):
        if values.get(f"{scheme}Enable") == "1" and (host := values.get(f"{scheme}Proxy")):
            variables[f"{scheme.lower()}_proxy"] = f"http://{host}:{values.get(f'{scheme}Port', 80)}"
    return variables


def _settings() -> str:
    env = {"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"}  # A launchd job's path may lack that folder.
    try:
        return subprocess.run(
            ["scutil", "--proxy"], env=env, capture_output=True, timeout=_TIMEOUT, errors="replace"
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
