"""Reads Codex's settings from its files and from the agent's arguments, and words new ones as `-c` flags."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ....config.team import Agent
from ..common.options import option_values
from ..common.settings import dig
from ..decoding import Payload
from ..facts import Json, Setup
from .arguments import last_value


class LayerName(Payload, frozen=True):
    type: str


class Layer(Payload, frozen=True, rename="camel"):
    """One source of settings."""

    name: LayerName
    config: Json
    disabled_reason: str | None = None  # A project's settings count only once it is trusted.

    @property
    def is_projects(self) -> bool:
        return self.name.type == "project"


class OwnersSettings(Struct, frozen=True):
    effective: Json = {}  # the layers that count, merged
    layers: Sequence[Layer] = ()  # the highest first
    profile: Json = {}  # the file of `--profile`, which the app server cannot be asked about

    def get(self, *keys: str) -> Any:
        """A profile outranks the owner's usual file, but not a project's or the agent's arguments."""
        higher = (layer for layer in self.layers if layer.is_projects or layer.name.type == "sessionFlags")
        is_outranked = any(dig(layer.config, *keys) is not None for layer in higher if not layer.disabled_reason)
        in_profile = dig(self.profile, *keys)
        return dig(self.effective, *keys) if is_outranked or in_profile is None else in_profile

    def first_of(self, *names: str) -> Any:
        """Of settings that replace each other, the one in the highest source. Within a source, the first named wins."""
        counted = [layer for layer in self.layers if not layer.disabled_reason]
        owners = next((index for index, layer in enumerate(counted) if layer.name.type == "user"), len(counted))
        sources = [layer.config for layer in counted]
        sources.insert(owners, self.profile)
        return next((source[name] for source in (*sources, self.effective) for name in names if source.get(name)), None)

    def trust(self, folder: Path) -> str | None:
        return self.get("projects", str(folder), "trust_level")

    def distrusts(self, folder: Path) -> bool:
        return any(self.trust(path) == "untrusted" for path in (folder, *folder.parents))

    def everywhere(self, *keys: str) -> list[Json]:
        """Each source's table under these keys."""
        tables = (dig(source, *keys) for source in (self.profile, *(layer.config for layer in self.layers)))
        return [table for table in tables if isinstance(table, dict)]

    @property
    def awaiting_trust(self) -> list[Json]:
        return [layer.config for layer in self.layers if layer.disabled_reason]

    @property
    def left_out(self) -> list[Json]:
        """The sources that `effective` lacks, although they count now or may soon."""
        return [self.profile, *self.awaiting_trust]


def codex_home(setup: Setup) -> Path:
    chosen = setup.env.get("CODEX_HOME")
    return Path(setup.agent.cwd, chosen or Path(setup.env.get("HOME") or Path.home(), ".codex"))


def read_toml(file: Path) -> Json:
    try:
        return tomllib.loads(file.read_text())
    except (OSError, ValueError):
        return {}


def read_profile(setup: Setup) -> Json:
    name = last_value(setup.agent, "-p", "--profile")
    return read_toml(codex_home(setup) / f"{name}.config.toml") if name else {}


def given_overrides(agent: Agent) -> list[str]:
    """Each `key=value` that the agent's arguments set."""
    return option_values(agent.args, "-c", "--config")


def helper_command(agent: Agent) -> list[str]:
    """Runs Codex with the agent's settings, and without those of its arguments that a subcommand would refuse."""
    features = [f"--enable={name}" for name in option_values(agent.args, "--enable")]
    # `--disable hooks` outranks inview's flags, and has a card of its own.
    features += [f"--disable={name}" for name in option_values(agent.args, "--disable") if name != "hooks"]
    return [*agent.command, *(f"--config={given}" for given in given_overrides(agent)), *features]


def override(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={inline_toml(value)}"]


def inline_toml(value: Any) -> str:
    """A value on one line, which the TOML libraries cannot write."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline_toml(key)}={inline_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
