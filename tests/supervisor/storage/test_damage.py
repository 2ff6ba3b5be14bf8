"""Real processes: a full disk, a damaged database, what a reboot leaves, and garbage on every socket."""

import contextlib
import json
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import zmq

from inview.supervisor.router import dispatcher, mail_store
from inview.supervisor.storage import database
from inview.supervisor.storage.migrations import MAIL_MIGRATIONS
from support.crew import alive, fake, until


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limits.")
def test_when_nothing_can_be_written_send_says_so_and_what_was_accepted_arrives(crew):
    crew.up({"kelly": fake(), "oscar": fake()})
    crew.cli("stop", "kelly")
    accepted = crew.send("kelly", "Accepted before.")
    router = psutil.Process(crew.client.pid("router"))
    router.rlimit(psutil.RLIMIT_FSIZE, (1, psutil.RLIM_INFINITY))
    assert "Nothing was stored" in crew.refused("send", "oscar", "Refused.")
    crew.card("storage", saying="No mail can be accepted")
    crew.cli("start", "kelly")
    router.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    crew.delivered(accepted)
    until(lambda: not crew.client.cards())
    assert [letter["text"] for letter in crew.client.mail()] == ["Accepted before."]


def test_a_damaged_or_newer_database_is_named_and_left_as_it_is(crew):
    crew.up({"kelly": fake()})
    crew.send("kelly", "Kept.")
    crew.cli("down")
    file = Path(crew.client.paths.mail_db)
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    whole = file.read_bytes()
    newer = whole[:60] + (99).to_bytes(4) + whole[64:]
    for contents, said in (
        (b"x" * 100 + whole[100:], "damaged"),
        (whole[:4096] + bytes(len(whole) - 4096), "damaged"),
        (newer, "newer"),
    ):
        file.write_bytes(contents)
        assert f"{file} " in (refusal := crew.refused("up", "--detach"))
        assert said in refusal
        assert (file.read_bytes(), crew.client.running) == (contents, False)
    file.write_bytes(whole)
    assert [letter["text"] for letter in crew.json("mail")] == ["Kept."]


def test_after_a_reboot_stale_sockets_are_replaced_and_reused_pids_are_left_alone(crew):
    crew.up({"kelly": fake()})
    crew.cli("stop", "kelly")
    number = crew.send("kelly", "From before the reboot.")
    for name in ("supervisor", "broker", "watchdog", "router"):
        os.kill(crew.client.pid(name), signal.SIGKILL)
    until(lambda: not crew.client.running)
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            for lock in Path(crew.client.paths.locks).iterdir():
                lock.write_text(json.dumps([bystander.pid, *json.loads(lock.read_text())[1:]]))
            assert "not running" in crew.cli("status")
            crew.cli("up", "--detach")
            crew.delivered(number)
            crew.cli("down")
            assert alive(bystander.pid)
        finally:
            bystander.kill()


def test_a_hung_supervisor_gets_a_card_and_up_replaces_it(crew):
    crew.up({"kelly": fake()})
    hung, engine = crew.client.pid("supervisor"), crew.row("kelly")["pid"]
    os.kill(hung, signal.SIGSTOP)
    crew.card("no_supervisor")
    crew.cli("up", "--detach")
    until(lambda: not crew.client.cards())
    assert (alive(hung), crew.row("kelly")["pid"]) == (False, engine)


def test_an_outage_that_begins_and_ends_while_the_watchdog_is_dead_is_still_reported(crew):
    crew.up({"kelly": fake()}, watchdog={"confirm": 0.3})
    crew.cli("kill", "watchdog", "--for", "1h")
    crew.order("kelly", "hooks off", "turn")
    until(lambda: (crew.inspection("kelly").evidence.missed or 0) > 1)
    crew.order("kelly", "hooks on", "hook Notification")
    crew.cli("start", "watchdog")
    (card,) = until(lambda: [card for card in crew.cards() if card["closed_at"]])
    assert "was out of sight for a time" in card["text"]


def test_garbage_on_any_socket_harms_nothing(crew):
    crew.up({"kelly": fake(), "oscar": fake()})
    before, chance, paths = crew.client.status(), random.Random(1), crew.client.paths
    for path in Path(paths.socket("bus")).parent.iterdir():
        for junk in (b"", b"\n", b"a b c d\n", b"x 1 -5 \n", chance.randbytes(100), chance.randbytes(300_000)):
            with socket.socket(socket.AF_UNIX) as peer, contextlib.suppress(OSError):
                peer.settimeout(2)
                peer.connect(str(path))
                peer.sendall(junk)
    with zmq.Context() as context:
        for purpose, addressee in [
            ("control", "supervisor"),
            *[("bus", to) for to in ("router", "watchdog", "kelly", "*")],
        ]:
            with context.socket(zmq.DEALER) as peer:
                peer.linger = 500
                peer.connect(f"ipc://{paths.socket(purpose)}")
                for frames in ([b""], [b"\xff"] * 3, [b"x" * 300, b"y"], [addressee.encode(), chance.randbytes(50)]):
                    peer.send_multipart(frames)
                peer.send_multipart([addressee.encode(), bytes(9 << 20)])
    for name in ("kelly", "oscar"):
        crew.delivered(crew.send(name, "Unharmed."))
    after = crew.client.status()
    assert after["services"] == before["services"]
    assert [row["pid"] for row in after["agents"]] == [row["pid"] for row in before["agents"]]
    assert not crew.cards()


def test_a_full_mailbox_refuses_more_and_leaves_the_others_alone(crew):
    crew.write({"kelly": fake("--no-hooks"), "oscar": fake()})
    crew.state.mkdir()
    with (
        contextlib.closing(database.open_database(crew.client.paths.mail_db, MAIL_MIGRATIONS)) as connection,
        connection,
    ):
        mail = mail_store.MailStore(connection)
        for number in range(dispatcher.MAX_DEPTH):
            mail.add(str(number), "mail", "owner", "kelly", "Waiting.")
    crew.cli("up", "--detach")
    assert "10,000 messages waiting" in crew.refused("send", "kelly", "One more.")
    crew.cli("send", "oscar", "Unaffected.")
    until(lambda: "Unaffected." in crew.desk("oscar").mail())
