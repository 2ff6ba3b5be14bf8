"""Names the engines' files that would be lost with the state folder."""

from pathlib import Path

from ...config.paths import Paths
from ...config.text import inert
from ...workers.engines import all_engines
from .output import say


def warn_of_only_copies(paths: Paths) -> None:
    """Removed agents count too, so this goes by the folders and not by the config."""
    launchers = [engine.launcher_type for engine in all_engines().values()]
    folders = sorted(Path(paths.agent("")).glob("*/engine"))
    if files := [file for folder in folders for launcher in launchers for file in launcher.only_copies(folder)]:
        say("\nThe state folder has the only copy of these. Start their agent once, or copy them out:", bold=True)
        for file in files:
            say(f"  {inert(str(file))}")
