"""The commands that act on one agent or service."""

import click

from ..client import actions
from ..client.client import Client
from .options import Duration, agent_name
from .output import say

fresh = click.option("--fresh", is_flag=True, help="Start a new conversation.")


@click.command()
@agent_name
@fresh
@click.pass_obj
def restart(client: Client, name: str, fresh: bool) -> None:
    """Restart & Continue: a new process, with new hooks, in the same conversation."""
    say(actions.restart(client, client.agent_or_service(name), fresh))


@click.command()
@agent_name
@click.pass_obj
def stop(client: Client, name: str) -> None:
    """Stop an agent, and hold its mail."""
    say(actions.stop(client, client.agent_or_service(name)))


@click.command()
@agent_name
@fresh
@click.pass_obj
def start(client: Client, name: str, fresh: bool) -> None:
    """Start an agent that is stopped or down."""
    say(actions.start(client, client.agent_or_service(name), fresh))


@click.command()
@agent_name
@click.pass_obj
def pause(client: Client, name: str) -> None:
    """Freeze an agent and all its tools."""
    say(actions.pause(client, client.agent(name)))


@click.command()
@agent_name
@click.pass_obj
def resume(client: Client, name: str) -> None:
    """Let a paused agent go on."""
    say(actions.resume(client, client.agent(name)))


@click.command()
@agent_name
@click.pass_obj
def wake(client: Client, name: str) -> None:
    """Type the wake line and Enter now, whatever the screen shows."""
    say(actions.wake(client, client.agent(name)))


@click.command()
@click.argument("card", type=click.IntRange(1, 2**62))
@click.pass_obj
def dismiss(client: Client, card: int) -> None:
    """Hide a card. This changes no verdict."""
    say(actions.dismiss(client, card))


@click.command()
@agent_name
@click.option("--for", "seconds", type=Duration(), default=0, help="Keep it down for this long.")
@click.pass_obj
def kill(client: Client, name: str, seconds: float) -> None:
    """Simulate an outage: SIGKILL a worker or a service."""
    say(actions.kill(client, client.agent_or_service(name), seconds))


@click.command()
@agent_name
@click.option("--for", "seconds", type=Duration(), help="How long. Default: until the agent is restarted.")
@click.pass_obj
def drill(client: Client, name: str, seconds: float | None) -> None:
    """Simulate dead hooks: the worker drops an agent's events, unknown to the watchdog."""
    say(actions.drill(client, client.agent(name), seconds))
