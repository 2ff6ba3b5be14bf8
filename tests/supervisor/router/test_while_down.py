"""`send` and `task` while the team is down."""

import contextlib
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import msgspec

from inview.config.paths import Paths, replace_file
from inview.supervisor.bus import messages as m
from inview.supervisor.client import actions
from inview.supervisor.client.client import Client
from inview.supervisor.router import offline
from support.crew import fake, until
from support.router import InMemoryRouter


def received(crew, name, last):
    until(lambda: last in crew.desk(name).mail())
    return re.findall(r"^(.*)\n\[end of mail", crew.desk(name).mail(), re.MULTILINE)


def test_work_waits_for_up_and_follows_the_prompt(crew):
    crew.write({"michael": fake(), "kelly": fake(prompt="The brief.")}, lead="michael")
    assert "held: the team is not running, so it waits for `inview up`" in crew.cli("send", "kelly", "One.")
    assert "waits for `inview up`" in crew.cli("task", "add", "Two.", "--to", "kelly")
    actions.task(crew.client, "add", text="Three.")
    actions.task(crew.client, "assign", id=2, to="kelly")
    assert not crew.client.running
    crew.cli("up", "--detach")
    assert received(crew, "kelly", "Three.") == ["The brief.", "One.", "Two.", "Three."]


def test_work_reaches_a_new_agent_and_one_whose_removal_the_router_missed(tmp_path):
    paths = Paths(str(tmp_path))
    with contextlib.closing(InMemoryRouter("michael", "kelly", path=paths.mail_db)) as router:
        with router.down():
            router.remove("kelly")
            replace_file(paths.team, msgspec.json.encode(router.team))
            for name in ("kelly", "oscar"):
                router.add(name)
                offline.carry_out(paths, m.Send(name, name, f"For {name}."), router.team)
        assert [router.read(name) for name in ("michael", "kelly", "oscar")] == [[], ["For kelly."], ["For oscar."]]


def test_senders_that_race_with_up_and_each_other_lose_and_double_nothing(crew):
    def send_until_up(sender):
        client, texts = Client(str(crew.file)), []
        while len(texts) < 3 or not (started.done() or len(texts) == 60):
            texts.append(f"{sender} {len(texts)}")
            if len(texts) % 2:
                actions.send(client, client.agent("kelly"), texts[-1])
            else:
                actions.task(client, "add", text=texts[-1], to=client.agent("kelly"))
            if len(texts) > 3:
                until(lambda: client.pid("supervisor") or started.done())
        client.close()
        return texts

    crew.write({"kelly": fake()})
    with ThreadPoolExecutor() as pool:
        started = pool.submit(crew.cli, "up", "--detach")
        sent = list(pool.map(send_until_up, "ab"))
        started.result()
    crew.send("kelly", "The end.")
    got = received(crew, "kelly", "The end.")
    assert [[text for text in got if text[0] == sender] for sender in "ab"] == sent


def test_work_for_a_team_that_has_never_run_follows_a_rename_and_not_a_copy(crew):
    crew.write({"kelly": fake()})
    del crew.config["state_dir"]
    crew.save()
    crew.send("kelly", "One.")
    copy = shutil.copytree(crew.folder, crew.folder.with_name("copy"))
    assert Client(str(copy / "inview.yaml")).mail() == []
    crew.rename()
    assert [mail["text"] for mail in crew.client.mail()] == ["One."]
