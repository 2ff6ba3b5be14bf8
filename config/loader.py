"""Turns inview.yaml and the built-in presets into a `Team`, or refuses."""

import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Protocol
from urllib.parse import urlsplit

import msgspec

from .bridges import BRIDGES
from .document import NOT_IN_LOCALE, Document, Key, can_name_a_file, nearest
from .interpreter import module_command
from .names import INVIEW, OWNER, SERVICES, fold
from .schema import ConfigFile, Preset
from .state_location import default_state_dir
from .team import VARIABLE, Agent, Team

PRESETS = Path(__file__).with_name("presets")
_NAME = re.compile(r"\w[\w.-]{0,39}")

Values = dict[str, Any]


class EngineTraits(Protocol):
    has_transcript: ClassVar[bool]


Engines = Mapping[str, type[EngineTraits]]


@cache
def built_in_presets() -> dict[str, Values]:
    return {path.stem: Document(path, Preset).values for path in sorted(PRESETS.glob("*.yaml"))}


def state_dir_of(config: str) -> str:
    """Where a config keeps its state, whether or not its agents could start."""
    return _state_dir(Document(Path(config), ConfigFile))


def names_in(config: str) -> list[str]:
    return _names(Document(Path(config), ConfigFile))


def _names(document: Document) -> list[str]:
    return [unicodedata.normalize("NFC", name) for name in document.values["agents"]]


def notify_in(config: str) -> tuple[tuple[str, ...], bool]:
    """The URLs, and whether the desktop is wanted."""
    document = Document(Path(config), ConfigFile)
    return _urls(document, lambda _: None), document.values.get("notify_desktop", True)


def load(config: str, engines: Engines, url_problem: Callable[[str], str | None] = lambda _: None) -> Team:
    """`engines` are those that the `engine` key may name. `url_problem` judges a URL under `notify`."""
    document = Document(Path(config), ConfigFile)
    values = document.values
    presets = _merge(built_in_presets(), values.get("presets", {}))
    agents: dict[str, Agent] = {}
    folded: dict[str, str] = {}
    for written in values["agents"]:
        name = _name(document, written, folded)
        folded[fold(name)] = name
        agents[name] = _agent(document, name, ("agents", written), presets, engines)
    if not agents:
        document.refuse(("agents",), "name at least one agent.")
    lead = values.get("lead")
    if lead is not None and fold(lead) not in folded:
        document.refuse(("lead",), f"there is no agent named {lead!r}. {nearest(lead, agents, 'agents')}")
    state_dir = _state_dir(document)
    for inside in (config, *(agent.cwd for agent in agents.values())):
        if Path(inside).is_relative_to(state_dir):
            document.refuse(("state_dir",), f"this must be a folder of inview's own, but it holds {inside}.")
    rest = {key: value for key, value in values.items() if key in Team.__struct_fields__}
    resolved = {"config": config, "state_dir": state_dir, "agents": agents, "lead": lead and folded[fold(lead)]}
    return msgspec.convert(rest | resolved | {"notify": _urls(document, url_problem)}, Team)


def _urls(document: Document, url_problem: Callable[[str], str | None]) -> tuple[str, ...]:
    """No refusal quotes a URL, since it is a secret."""
    urls = tuple(url.strip() for url in document.values.get("notify", ()))
    for number, url in enumerate(urls, 1):
        key = ("notify", str(number))
        if "${" in VARIABLE.sub("", url):
            document.refuse(key, "write a variable as ${NAME}, with only letters, digits and underscores.")
        if "://" not in url and not VARIABLE.match(url):
            desktop = "The desktop is used by default; `notify_desktop: false` turns it off."
            document.refuse(key, f"expected a URL such as ntfy://TOPIC, or ${{VARIABLE}}. {desktop}")
        if not VARIABLE.search(url) and (problem := url_problem(url)):
            document.refuse(key, f"{problem}.")
    return urls


def _name(document: Document, written: str, taken: dict[str, str]) -> str:
    key, name = ("agents", written), unicodedata.normalize("NFC", written)
    # Vowel signs and other marks are part of a word in many scripts, though not to `\w`.
    if not _NAME.fullmatch("".join("a" if unicodedata.category(letter)[0] == "M" else letter for letter in name)):
        document.refuse(key, "a name is up to 40 letters, digits, dots, dashes and underscores, with no spaces.")
    if not can_name_a_file(name):
        document.refuse(key, NOT_IN_LOCALE)
    if fold(name) in (*SERVICES, OWNER, INVIEW):
        document.refuse(key, "inview uses this name itself. Choose another.")
    if fold(name) in taken:
        document.refuse(key, f"this name is repeated: it differs from {taken[fold(name)]!r} only in case.")
    return name


def _agent(document: Document, name: str, key: Key, presets: Values, engines: Engines) -> Agent:
    entry = document.values["agents"][key[1]]
    preset = entry.get("preset")
    if preset is not None and preset not in presets:
        document.refuse((*key, "preset"), f"there is no preset {preset!r}. {nearest(preset, presets, 'presets')}")
    inherited = presets.get(preset or "", {})
    team_wide = {
        field: document.values[field] for field in ("watchdog", "folders", "breaker") if field in document.values
    }
    values = _merge(_merge(team_wide, inherited), entry)

    def source(field: str) -> Key:
        return ("presets", str(preset), field) if field not in entry and field in own_preset else (*key, field)

    own_preset = document.values.get("presets", {}).get(preset, {})
    if (engine := values.get("engine", "generic")) not in engines:
        document.refuse(source("engine"), f"there is no engine {engine!r}. {nearest(engine, engines, 'engines')}")
    bridge = BRIDGES[values.get("bridge", "none")]
    if proxied := bridge.proxied:
        _check_proxy(document, source("proxy"), values.get("proxy", {}))
        if entry.get("checks_in") == "start":
            document.refuse((*key, "checks_in"), "a proxy hears nothing until the first prompt. Leave this key out.")
        values["checks_in"] = "first_prompt"
    elif values.pop("proxy", None) and "proxy" in entry:
        document.refuse((*key, "proxy"), "this has no effect without `bridge: proxy`.")
    for field in ("resume",) if proxied else ("caps", "resume"):
        if values.get(field) and not engines[engine].has_transcript:
            document.refuse(source(field), "inview cannot read this engine's transcript, so this would have no effect.")
    folder = _path(document, values["folder"]) if "folder" in values else None
    if folder and not os.path.isdir(folder):
        document.refuse((*key, "folder"), f"there is no folder {folder}. Create it, or correct the path.")
    cwd = folder or str(document.path.parent)
    if values.get("folders"):
        values["folders"] = {
            access: [_path(document, path) for path in paths] for access, paths in values["folders"].items()
        }
    values.setdefault("can_receive_inbox", bridge.reports)
    if "prompt" in values and not values["can_receive_inbox"]:
        document.refuse((*key, "prompt"), "this agent takes no mail, so it cannot be given a prompt.")
    resolved = {
        "name": name,
        "command": _command(document, source("command"), values, cwd),
        "args": (*inherited.get("args", ()), *entry.get("args", ())),
        "folder": folder,
        "cwd": cwd,
        "watch": values.get("watchdog", {}),
    }
    return msgspec.convert(values | resolved, Agent)


def _check_proxy(document: Document, key: Key, proxy: Values) -> None:
    """No refusal quotes the URL, which may hold a key."""
    if not VARIABLE.fullmatch(f"${{{proxy.get('variable', '')}}}"):
        wanted = "the name of the variable from which the engine takes its model's base URL, such as OPENAI_BASE_URL"
        document.refuse((*key, "variable"), f"`bridge: proxy` needs {wanted}.")
    upstream = proxy.get("upstream", "")
    try:
        url = urlsplit(upstream)
        is_url = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_url = False
    if not is_url or re.search(r"[\s$]", upstream):
        wanted = "the provider's base URL, written out, such as https://api.openai.com/v1"
        document.refuse((*key, "upstream"), f"`bridge: proxy` needs {wanted}.")
    if re.search(r"[?#]|://[^/]*@", upstream):
        document.refuse((*key, "upstream"), "give this with no user, password, `?` or `#`. The engine sends the key.")


def _command(document: Document, key: Key, values: Values, cwd: str) -> list[str]:
    if not values.get("command"):
        document.refuse(key, "give this agent a `preset` or a `command`.")
    match list(values["command"]):
        case ["{python}", "-P", "-m", module, *words] if module.startswith("inview."):
            program, *rest = *module_command(module), *words
        case words:
            program, *rest = (sys.executable if word == "{python}" else word for word in words)
    if "/" in program:  # Not resolved: a link into a virtual environment must stay a link.
        program = os.path.normpath(document.path.parent / os.path.expanduser(program))
    if not shutil.which(program, path=values.get("env", {}).get("PATH")):
        problem = "is not executable" if os.path.isfile(program) else "was not found. Install it, or give its path"
        document.refuse(key, f"the command {program!r} {problem}.")

    def script(word: str) -> str:
        beside_config = document.path.parent / os.path.expanduser(word)
        looks_like_path = "." in word or "/" in word
        moved = looks_like_path and os.path.isfile(beside_config) and not os.path.exists(Path(cwd, word))
        return os.path.normpath(beside_config) if moved else word

    return [program, *map(script, rest)]


def _state_dir(document: Document) -> str:
    given = document.values.get("state_dir")
    return _path(document, given) if given else default_state_dir(str(document.path), _names(document))


def _path(document: Document, written: str) -> str:
    return os.path.realpath(document.path.parent / os.path.expanduser(written))


def _merge(under: Values, over: Values) -> Values:
    merged = dict(under)
    for key, value in over.items():
        both_nested = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _merge(under[key], value) if both_nested else value
    return merged
