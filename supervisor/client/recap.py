"""What an agent did, for the command line and the dashboard. It only reads files, so the team may be down."""

import os
import time

from ..recap.builder import build_recap
from ..recap.report import Recap
from .client import Client

DEFAULT_SPAN = 24 * 3600


def recap(client: Client, name: str, since: float | None = None, most: int | None = None) -> Recap:
    """`most` keeps only the latest entries of each list. It can take a second, so a dashboard calls it in a thread."""
    since = time.time() - DEFAULT_SPAN if since is None else since
    return build_recap(client.paths, client.agent(name), os.path.dirname(client.config), since, most)
