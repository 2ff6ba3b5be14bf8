"""What is particular to Gemini CLI: its real outage, and what the agent's own home must not break."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from inview.workers.engines.common.programs import is_older
from inview.workers.mock.script import Answer, use
from support.crew import fake, until
from support.drivers.gemini import DRIVER, change_settings, natively

# The way in that stopped working in 0.60: hooks in a system settings file that is not root's alone.
THROUGH_SYSTEM_SETTINGS = """
mkdir -p -m 777 "$HOME/system"
mv "$GEMINI_CLI_HOME/.gemini/extensions/inview/hooks/hooks.json" "$HOME/system/settings.json"
GEMINI_CLI_SYSTEM_SETTINGS_PATH="$HOME/system/settings.json" exec gemini "$@"
"""
# The sign-in addresses cannot be configured, so Node hands every HTTPS request to the stand-in on loopback.
TO_THE_STAND_IN = """
const http = require("http"), https = require("https");
https.request = (url, options) =>
  http.request(process.env.CODE_ASSIST_ENDPOINT + new URL(url).pathname, {...options, agent: undefined});
require("module").syncBuiltinESMExports();
"""


@pytest.fixture
def driver():
    return DRIVER


class SignIn(BaseHTTPRequestHandler):
    """Just enough of Google's sign-in and Code Assist services, in front of the mock model."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "made-up", "scope": ""}
        if self.path == "/token":
            reply = {"access_token": f"from-{parse_qs(body.decode())['refresh_token'][0]}"}
        text = json.dumps(reply | {"expires_in": 3600}).encode()
        if ":streamGenerateContent" in self.path:
            self.server.authorized.append(self.headers["authorization"])
            events = self.server.model.respond(self.path, json.loads(body)["request"]).parts
            text = b"".join(b'data: {"response": %b}\n\n' % event.removeprefix(b"data: ").strip() for event in events)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def test_hooks_in_the_skipped_system_settings_file_raise_the_card(stage, crew):
    kelly = stage.cast()
    kelly.config["command"] = ["sh", "-c", THROUGH_SYSTEM_SETTINGS, "sh"]
    stage.up({"michael": fake(), "oscar": fake(folder="oscar")}, lead="michael")
    number = crew.send("kelly", "The secret errand.")
    planted = crew.folder / "oscar" / "planted.txt"
    kelly.turn(kelly.write(planted))
    assert "Skipping system settings file" in crew.cli("logs", "kelly")
    assert planted.exists()  # Tools run as usual, past the folder check.

    crew.card("out_of_sight", saying="inview restart kelly")
    evidence = crew.inspection("kelly").evidence
    assert (kelly.row["reason"], evidence.hooks) == ("never_checked_in", 0)
    assert evidence.missed is not None
    assert "planted.txt" in crew.cli("why", "kelly")
    until(lambda: crew.state_of(number) == "held")
    until(lambda: "Kelly is out of sight" in crew.desk("michael").mail())
    assert not kelly.model.saw("The secret errand.")


def test_the_owners_login_is_refreshed_and_a_new_one_is_taken_up(stage, crew, version):
    kelly = stage.cast()
    server = stage.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), SignIn))
    server.model, server.authorized = kelly.model, []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stage.callback(server.shutdown)
    home, env = kelly.place.home, kelly.config["env"]
    (home / "stand-in.cjs").write_text(TO_THE_STAND_IN)
    del env["GEMINI_API_KEY"], env["GOOGLE_GEMINI_BASE_URL"]
    env["NODE_OPTIONS"] = f'--require "{home}/stand-in.cjs"'
    env["CODE_ASSIST_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
    settings = change_settings(home, security={"auth": {"selectedType": "oauth-personal"}})
    settings.with_name("google_accounts.json").write_text('{"active": "owner@example.org", "old": []}')
    login = settings.with_name("oauth_creds.json")
    login.write_text(expired := '{"access_token": "expired", "refresh_token": "first", "expiry_date": 1}')
    before = settings.read_text()

    stage.up()
    crew.delivered(crew.send("kelly", "Signed in?"))
    assert set(server.authorized) == {"Bearer from-first"}
    assert settings.read_text() == before
    if version and is_older(version, "0.72.0"):  # It saves through the link, as it would without inview.
        assert json.loads(login.read_text())["refresh_token"] == "first"
    else:
        assert login.read_text() == expired

    login.write_text(expired.replace("first", "second"))
    crew.cli("restart", "kelly")
    crew.delivered(crew.send("kelly", "And now?"))
    assert server.authorized[-1] == "Bearer from-second"


def test_a_conversation_goes_from_the_owner_to_inview_and_back(stage, crew):
    kelly = stage.cast()
    kelly.config["resume"] = json.loads(natively(kelly, "gemini -o json -p 'Said before inview.'"))["session_id"]
    stage.up()
    crew.delivered(crew.send("kelly", "Said under inview."))
    assert "Said before inview." in kelly.model.requests[-1].said
    assert "You are Kelly" in kelly.model.requests[-1].said
    kelly.reaches(activity="idle")

    command = re.search(r"cd .* --resume .*", crew.cli("down"))[0]
    natively(kelly, f"{command} -p 'Said after inview.'")
    assert all(f"Said {when} inview." in kelly.model.requests[-1].said for when in ("before", "under", "after"))


def test_a_nested_gemini_changes_nothing(stage, crew):
    kelly = stage.cast()
    stage.up()
    cue = kelly.begin(
        kelly.shell("gemini -p 'A nested errand.' && touch nested"), Answer("Back.", after=(gate := kelly.gate()))
    )
    number = crew.send("kelly", "Not for the nested one.")
    until((kelly.folder / "nested").exists)
    gate.set()
    crew.delivered(number)
    crew.cli("restart", "kelly")
    assert cue in kelly.turn().said
    (nested,) = [request for request in kelly.model.requests if cue not in request.said]
    assert "Not for the nested one." not in nested.said
    assert not crew.cards()


def test_a_long_line_that_a_reply_would_escape_is_read_whole(stage, crew):
    kelly = stage.cast(auto_approve=False)
    kelly.config["args"] += ["--extensions", "none"]  # which must not cost it its hooks
    stage.up()

    def read_it(request):
        return use(*DRIVER.read(Path(re.search(r"act on it: (\S+\.md)", request.said)[1])))

    kelly.model.on("inview mail", read_it)
    crew.send("kelly", body := "".join(f"<{number}>🙂🙂🙂" for number in range(3000)))
    until(lambda: body in kelly.model.requests[-1].said.replace("\\\n", "") if kelly.model.requests else False)


def test_the_usage_limit_dialog_is_left_open_and_the_card_has_its_reset_time(stage, crew):
    kelly = stage.cast()
    stage.up()
    resets_at = (time.time() // 60 + 90) * 60 + 30
    kelly.begin(Answer("Out of quota.", status=429, resets_at=resets_at))
    crew.card("limited", saying=time.strftime("at %H:%M", time.localtime(resets_at + 60)))
    assert crew.state_of(crew.send("kelly", "After the limit.")) == "held"
    assert "Keep trying" in kelly.screen


def test_a_latin_1_byte_in_its_settings_is_no_trouble(stage, crew):
    kelly = stage.cast()
    for file in (change_settings(kelly.place.home), change_settings(kelly.folder)):
        file.write_bytes(b"// caf\xe9\r\n" + file.read_bytes())
    stage.up()
    crew.delivered(crew.send("kelly", "Good morning."))
    kelly.reaches(activity="idle")
    assert not kelly.row["faults"]
    assert not crew.cards()
