"""`init`, `paths`, `schema` and `completion`: setting up."""

import json
import os
import shlex
import shutil
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from ...config.errors import UserError
from ...config.json_schema import json_schema
from ...config.loader import built_in_presets
from ...config.paths import CONFIG_NAMES
from ..client.client import Client
from .only_copies import warn_of_only_copies
from .options import as_json
from .output import say, say_json, say_table

_FAKE_PRESET = "fake"
_CONFIG = """\
# A team for inview. Paths are relative to this file. To apply a change while the team runs: inview reload

{lead}agents:
{agents}
  # Give each agent a folder of its own, and inview keeps the others out of it:
  # kelly: {{preset: {preset}, folder: ./billing, prompt: "Find out why the tests fail."}}

# Cards that need you go to the desktop, where there is one, and to these Apprise URLs. To try: inview notify test
# notify:
#   - ${{SLACK_WEBHOOK_URL}}

# When an agent goes out of sight, its mail is held. It can also be paused or restarted:
# watchdog: {{on_silence: pause}}
"""


@click.command()
@click.pass_context
def init(context: click.Context) -> None:
    """Write an inview.yaml here, with an agent for each engine that is installed."""
    given = context.find_root().params["config"]
    taken = [name for name in CONFIG_NAMES if os.path.lexists(name)]
    path = os.path.abspath(os.path.expanduser(given or (taken or CONFIG_NAMES)[0]))
    programs = {name: preset["command"][0] for name, preset in built_in_presets().items() if name != _FAKE_PRESET}
    found = [name for name, program in programs.items() if shutil.which(program)]
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(_starter(found))
    except FileExistsError:
        raise UserError(f"{path} is there already, and has not been changed.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}.") from None
    if found:
        say(f"Wrote {path}, with an agent for each engine found: {', '.join(found)}.")
    else:
        say(f"No engine is installed. inview looked on your PATH for {', '.join(programs.values())}.", "yellow")
        say(f"Wrote {path}, with a fake engine to practise on. Change its `preset` once you have a real one.")
    _say_what_is_next(f"inview -c {shlex.quote(given)}" if given else "inview", found)


def _starter(presets: list[str]) -> str:
    agents = {preset: preset for preset in presets} or {"michael": _FAKE_PRESET}
    lead = f"lead: {presets[0]}  # is told when a teammate goes out of sight\n" if len(presets) > 1 else ""
    lines = [f"  {name}: {{preset: {preset}}}  # works in this folder" for name, preset in agents.items()]
    return _CONFIG.format(lead=lead, agents="\n".join(lines), preset=(presets or ["claude"])[0])


def _say_what_is_next(inview: str, found: list[str]) -> None:
    name = found[0] if found else "michael"
    steps = {"doctor": "check that each engine's hooks work here"} if found else {}
    steps |= {
        "up --detach": "start the team",
        f"attach {name}": "open its terminal" + (", and answer any sign-in or trust dialog" if found else ""),
        f'send {name} "Hello"': "give it work",
        "top": "watch the team",
    }
    say()
    say_table(("Next", ""), [(f"{inview} {command}", purpose) for command, purpose in steps.items()])


@click.command()
@as_json
@click.pass_obj
def paths(client: Client, as_json: bool) -> None:
    """Show where this team's files are kept."""
    paths = client.paths
    kept = {
        "config": client.config,
        "state": paths.state,
        "logs": paths.logs,
        "mail": paths.mail_db,
        "cards": paths.sight_db,
        "notified": paths.receipts("").rstrip("/"),
        "agents": paths.agent(""),
        "shim": paths.shim,
        "sockets": str(Path(paths.sockets_link).resolve()) if client.running else None,
    }
    if as_json:
        say_json(kept)
    else:
        say_table(("WHAT", "WHERE"), [(what, path or "(made when the team starts)") for what, path in kept.items()])
        warn_of_only_copies(paths)


@click.command()
def schema() -> None:
    """Print the JSON Schema of inview.yaml, for your editor."""
    click.echo(json.dumps(json_schema(), indent=2))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash, zsh:  eval "$(inview completion bash)"
    fish:       inview completion fish | source
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "inview", "_INVIEW_COMPLETE").source())
