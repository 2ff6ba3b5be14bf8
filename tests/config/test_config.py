"""The config: the forms it takes, what a mistake is told, and that the JSON Schema and the docs agree with it."""

import codecs
import json
import unicodedata

import jsonschema
import pytest
import yaml
from msgspec import inspect

from inview.config.document import Document, unwrap
from inview.config.errors import UserError
from inview.config.json_schema import json_schema
from inview.config.schema import ConfigFile
from inview.supervisor.client.team_control import load_team
from support import ROOT
from support.crew import fake

KELLY = "agents:\n  kelly:\n    preset: fake\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path.resolve() / "inview.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_team(str(path))

    return load


MISTAKES = [
    (KELLY + "    floder: .", "4: agents.kelly.floder: unknown key. Did you mean 'folder'?"),
    (KELLY + "Watchdog: {}", "4: Watchdog: unknown key. Did you mean 'watchdog'?"),
    (KELLY + "  kelly: {preset: fake}", "4: agents.kelly: this key is repeated; it is also on line 2."),
    (KELLY + "  Kelly: {preset: fake}", "4: agents.Kelly: this name is repeated"),
    (KELLY + "watchdog:\n  grace: soon", "5: watchdog.grace: 'soon' is not a time."),
    (KELLY + "watchdog: {grace: 0}", "4: watchdog.grace: this must be more than zero."),
    (KELLY + "watchdog: {on_silence: puase}", "4: watchdog.on_silence: 'puase' is not known. Did you mean 'pause'?"),
    (KELLY + "lead: kely", "4: lead: there is no agent named 'kely'. Did you mean 'kelly'?"),
    (KELLY + "    folder: nowhere", "4: agents.kelly.folder: there is no folder "),
    (KELLY + "    args:\n      - a\n      - b: c", "6: agents.kelly.args.2: expected one value"),
    (KELLY + "caps: {tokens: 1.5}", "4: caps.tokens: expected a whole number"),
    (KELLY + f"caps: {{tokens: {'9' * 400}}}", "4: caps.tokens: '999"),
    (KELLY + "state_dir: .", "4: state_dir: this must be a folder of inview's own"),
    (KELLY + "\tfolder: .", "4: this is not valid YAML: found character '\\t' that cannot start any token. Indent"),
    (KELLY + "\xa0\xa0oscar: {}", "4: \xa0\xa0oscar: There are no-break spaces"),
    ("lead:\xa0kelly\n" + KELLY, "2: this is not valid YAML: mapping values are not allowed here. There are no-break"),
    (KELLY + '    folder: "\\ud800"', "4: agents.kelly.folder: this locale cannot spell this in a file name."),
    (KELLY + "notify: [${HOOK}]", "4: this is not valid YAML: expected ',' or ']', but got '{'. Inside [ ]"),
    (KELLY + "notify:\n  - ${HOOK}\n  - s3cret", "6: notify.2: expected a URL"),
    (KELLY + "notify: slak://s3cret", "4: notify.1: Apprise does not understand this URL"),
    (KELLY + "notify: json://${HOST:-s3cret}", "4: notify.1: write a variable as ${NAME}"),
    ("agents:\n  a: {preset: cluade}", "2: agents.a.preset: there is no preset 'cluade'. Did you mean 'claude'?"),
    ("agents:\n  a:\n    command: no-such-thing", "3: agents.a.command: the command 'no-such-thing' was not found."),
    ("agents:\n  a:", "2: agents.a.command: give this agent a `preset` or a `command`."),
    ("agents:\n  a:\n    command: sh\n    resume: abc", "4: agents.a.resume: inview cannot read this engine's"),
    ("agents:\n  a: {preset: p}\npresets:\n  p:\n    command: sh\n    caps: {cost: 1}", "6: presets.p.caps: inview"),
    ("agents:\n  router: {preset: fake}", "2: agents.router: inview uses this name itself."),
    ("agents:\n  ../a: {preset: fake}", "2: agents.../a: a name is up to 40 letters"),
    ("", "1: agents: this key is required."),
    (b"agents: {zo\xeb: {}}", " unacceptable character #x00eb: invalid continuation byte. Save the file as UTF-8."),
]


@pytest.mark.parametrize(("text", "said"), MISTAKES, ids=[said[:40] for _, said in MISTAKES])
def test_a_mistake_is_given_its_file_line_key_and_remedy(load, tmp_path, text, said):
    with pytest.raises(UserError) as refusal:
        load(text)
    assert str(refusal.value).startswith(f"{tmp_path.resolve()}/inview.yaml:{said}")
    assert "s3cret" not in str(refusal.value)


def test_a_mistake_starts_nothing(crew):
    crew.write({"kelly": fake(), "oscar": fake(promt="Hello")})
    assert "agents.oscar.promt: unknown key. Did you mean 'prompt'?" in crew.refused("up", "--detach")
    assert not crew.state.exists()
    assert not crew.desk("kelly").journal("start")


SAMPLE = """\
lead: Zoë
watchdog: {grace: 60}
agents:
  zoë:
    preset: fake
    folder: ~/my work/café
    prompt: |
      one
      two
  凯利: {preset: fake, folder: ~, args: --say 'a b'}
"""
SAME = {
    "BOM": codecs.BOM_UTF8 + SAMPLE.encode(),
    "CRLF": SAMPLE.replace("\n", "\r\n"),
    "UTF-16": SAMPLE.replace("\n", "\r\n").encode("utf-16"),
    "decomposed name": SAMPLE.replace("zoë", unicodedata.normalize("NFD", "zoë")),
    "60s": SAMPLE.replace("60", "60s"),
    "1m": SAMPLE.replace("60", "1m"),
    "relative path": SAMPLE.replace("~/my", "./home/my"),
    "~ for no value": SAMPLE + "mail: {max_hops: ~}\nfolders: ~\nnotify: ~",
}


@pytest.mark.parametrize("form", SAME)
def test_each_way_of_writing_it_gives_the_same_team(load, tmp_path, monkeypatch, form):
    home = tmp_path.resolve() / "home"
    (home / "my work/café").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    team = load(SAME[form])
    assert team == load(SAMPLE)
    zoe, kelly = team.agents["zoë"], team.agents["凯利"]
    assert (team.lead, zoe.watch.grace, zoe.cwd, zoe.prompt) == ("zoë", 60, f"{home}/my work/café", "one\ntwo\n")
    assert (kelly.cwd, kelly.args) == (str(home), ("--say", "a b"))


def test_text_stays_as_it_was_typed(load):
    team = load("agents:\n  no: {preset: fake, args: [1.10, 0755, on], env: {A: 1:30, B: 2025-01-01}}")
    assert (team.agents["no"].args, team.agents["no"].env) == (("1.10", "0755", "on"), {"A": "1:30", "B": "2025-01-01"})


def test_an_agent_overrides_its_preset_which_overrides_the_team(load):
    kelly = load(
        "watchdog: {grace: 1, silence: 1, confirm: 1}\n"
        "presets: {fake: {watchdog: {silence: 2, confirm: 2}, args: [a], env: {A: preset, B: preset}}}\n"
        "agents: {kelly: {preset: fake, watchdog: {confirm: 3}, args: [b], env: {B: own}}}"
    ).agents["kelly"]
    assert (kelly.watch.grace, kelly.watch.silence, kelly.watch.confirm) == (1, 2, 3)
    assert (kelly.bridge, kelly.args, kelly.env) == ("hooks", ("a", "b"), {"A": "preset", "B": "own"})


def test_a_running_team_finds_names_in_any_case(crew):
    crew.up({"kelly": fake(folder="my work"), "zoë": fake(folder="café")})
    for typed in ("Kelly", unicodedata.normalize("NFD", "ZOË")):
        crew.cli("send", typed, "Hello")
    assert [letter["to"] for letter in crew.client.mail()] == ["kelly", "zoë"]
    for letter in crew.client.mail():
        crew.delivered(letter["id"])


def keys(kind=None, above=()):
    kind = unwrap(kind or inspect.type_info(ConfigFile))[0]
    if isinstance(kind, inspect.StructType):
        inner = {field.name: field.type for field in kind.fields}
    else:
        inner = {"x": kind.value_type} if isinstance(kind, inspect.DictType) else {}
    for name, item in inner.items():
        yield (*above, name), repr(item)
        yield from keys(item, (*above, name))


VALUES = [
    *(None, True, False, 0, 1, 2.0, 2.5, -1, [], ["a", 1, None], [["a"]], [{"a": 1}], {}, {"odd": 1}),
    *("", "text", "off", "OFF", "No", "yes", "never", "Never", "warn", "hooks", "first_prompt", "."),
    *("0", "0.0s", "90 s", ".5h", "5ms", "3 min", "1,000", "1,00", "1_000", "_", "$5", "1.5", "1.5k", "1.0005k", ".5M"),
]


def test_the_json_schema_takes_exactly_the_forms_that_the_loader_takes(tmp_path):
    jsonschema.Draft7Validator.check_schema(json_schema())
    validator, path, verdicts = jsonschema.Draft7Validator(json_schema()), tmp_path / "inview.yaml", set()
    for key in {(kind, key[0] == "prices"): key for key, kind in keys()}.values():  # one key of each type
        for value in VALUES:
            config = inner = {"agents": {}} | ({"prices": {"x": {"input": 1, "output": 1}}} if "prices" in key else {})
            for name in key[:-1]:
                inner = inner.setdefault(name, {})
            inner[key[-1]] = value
            path.write_text(json.dumps(config))
            try:
                loads = bool(Document(path, ConfigFile))
            except UserError:
                loads = False
            assert validator.is_valid(config) == loads, config
            verdicts.add(loads)
    assert verdicts == {True, False}


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/configuration.md").read_text()
    assert [key for key, _ in keys() if key[-1] != "x" and f"`{key[-1]}`" not in manual] == []


def test_the_example_loads(load, tmp_path, monkeypatch):
    for folder in ("office", "billing", "docs"):
        (tmp_path / folder).mkdir()
    for program in ("claude", "codex", "gemini", "make"):
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    text = (ROOT / "config/examples/inview.yaml").read_text()
    jsonschema.validate(yaml.safe_load(text), json_schema())
    team = load(text)
    assert (team.lead, team.caps.tokens, team.agents["kelly"].caps.cost) == ("michael", 50_000_000, 20)
