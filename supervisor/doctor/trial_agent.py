"""Makes the copy of an agent that a trial runs, with nothing in it that leads to the owner's accounts or files."""

from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from ...config.team import Agent
from ...workers.engines import all_engines
from ...workers.engines.common.programs import run_helper
from . import isolation
from .isolation import Scratch
from .trial import NAME, built_in_preset

_HELP_TIMEOUT = 30.0
_NO_BRIDGE = "It has no bridge, so inview does not watch it and there is nothing to check."
_NO_MOCK = "inview cannot point this command at the mock model, so starting it might make paid calls."
_OWN_ACCOUNT = (
    "Its `command`, or a script in it, may set a key, a provider or a home, so starting it might make paid calls. "
    "Move that to `env` or `args`, which doctor can leave out."
)


class TrialAgent(NamedTuple):
    agent: Agent
    left_out: list[str]  # the names of the arguments and variables that the copy does without
    not_started: str | None  # why it must not be run


def make_trial_agent(agent: Agent) -> TrialAgent:
    program, options = isolation.split_command(agent.command, agent.engine, agent.cwd)
    copy = Agent(
        name=NAME,
        command=tuple(program),
        cwd="",
        env=isolation.inherited(agent.env),
        engine=agent.engine,
        bridge=agent.bridge,
        proxy=agent.proxy and replace(agent.proxy, upstream=""),
        checks_in=agent.checks_in,
        enable_hooks=agent.enable_hooks,
    )
    if not agent.bridge_traits.reports:
        return TrialAgent(replace(copy, command=()), [], _NO_BRIDGE)
    if not all_engines()[agent.engine].has_mock:
        return TrialAgent(copy, [], _NO_MOCK)
    if isolation.names_an_account(program) or isolation.may_set_an_account(program, agent.env.get("PATH")):
        return TrialAgent(copy, [], _OWN_ACCOUNT)
    has_short_options = any(word.startswith("-") and not word.startswith("--") for word in (*options, *agent.args))
    long_names = _ask_long_names(tuple(program), agent.env.get("PATH")) if has_short_options else {}
    options, unused_options = isolation.safe_arguments(options, agent.cwd, long_names)
    args, unused_args = isolation.safe_arguments(agent.args, agent.cwd, long_names)
    passed_on = built_in_preset(agent.engine).get("env", {}) | copy.env
    unused_variables = [name for name, value in agent.env.items() if passed_on.get(name) != value]
    left_out = list(dict.fromkeys([*unused_options, *unused_args, *unused_variables]))
    return TrialAgent(replace(copy, command=(*program, *options), args=tuple(args)), left_out, None)


@cache
def _ask_long_names(program: tuple[str, ...], path: str | None) -> dict[str, str]:
    with Scratch() as scratch:
        env = scratch.env | ({"PATH": path} if path else {})
        try:
            said = run_helper([*program, "--help"], env, str(scratch.home), _HELP_TIMEOUT)
        except OSError:
            return {}
    return isolation.long_names(said.stdout + said.stderr)
