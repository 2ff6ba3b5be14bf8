"""Tells whether urgent mail can reach its agent in the middle of a turn."""

from ...config.team import TeamFile
from ...workers.engines import all_engines
from ...workers.mail.wording import NOT_AFTER_TOOLS
from ..bus.messages import Accepted
from .client import Client


def why_not_now(client: Client, sent: Accepted) -> str | None:
    """A clause for the owner."""
    if not client.running or not (agent := TeamFile(client.paths.team).current().agents.get(sent.to)):
        return None
    row = client.row(sent.to)
    if not agent.bridge_traits.replies:
        return "this agent has no hooks that could carry it"
    if not all_engines()[agent.engine].takes_mail_after_tools:
        return "nothing would show that this engine gave it to its model after a tool"
    if NOT_AFTER_TOOLS in row["faults"]:
        return "its engine did not pass on the last mail that followed a tool"
    return "an older build of inview is still running" if row["outdated"] or not sent.urgent else None
