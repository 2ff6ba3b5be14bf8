"""Real processes: when mail is handed over, and when it counts as delivered."""

import re
from pathlib import Path

import pytest

from inview.workers.mail.delivery import WAKE_LINE
from support.crew import fake, plain, throughout, until


def prompts(crew):
    return [entry["text"] for entry in crew.desk("kelly").journal("prompt")]


@pytest.mark.parametrize("engine", [fake, plain])
def test_a_body_travels_in_the_hook_reply_and_stays_text(crew, engine):
    crew.up({"kelly": engine(prompt="The opening brief.")})
    until(lambda: "The opening brief." in crew.desk("kelly").mail())
    body = "!rm -rf x\n/clear\n-é漢🙂 \x1b]0;title\x07\x1b[2J" + "z" * 50_000
    assert "Mail 2 to Kelly is queued" in crew.cli("send", "KELLY", "-", input=body)
    crew.delivered(2)
    assert f"[inview mail 2 from the owner]\n{body}\n[end of mail 2]" in crew.desk("kelly").mail()
    assert prompts(crew) == [WAKE_LINE] * 2
    assert "inview mail 1 from the owner: The opening brief." in crew.cli("logs", "kelly")
    assert "\x1b" not in crew.cli("mail") + crew.cli("logs", "kelly") + crew.cli("mail", "--json")
    crew.cli("restart", "kelly")
    crew.delivered(crew.send("kelly", "-n starts with a dash"))
    assert crew.desk("kelly").mail().count("The opening brief.") == 1


def test_bad_mail_is_refused_with_the_reason(crew):
    crew.write({"kelly": fake(), "oscar": fake()})
    assert "empty" in crew.refused("send", "kelly", " ")
    crew.cli("up", "--detach")
    assert "Known names: kelly, oscar" in crew.refused("send", "kely", "Hello.")
    assert "empty" in crew.refused("send", "kelly", " ")
    assert "limit of 1 MB" in crew.refused("send", "kelly", "-", input="x" * 2**21)
    assert "not UTF-8" in crew.refused("send", "kelly", b"caf\xe9")
    assert crew.json("mail") == []


def test_mail_handed_over_at_the_end_of_a_turn_needs_no_wake_line_and_comes_once(crew):
    crew.up({"kelly": fake("--do", "set own_stop_hook 2", "--do", "turn 'run:until [ -e go ]; do sleep 0.1; done'")})
    crew.reaches("kelly", activity="working")
    numbers = [crew.send("kelly", text) for text in ("One.", "Two.")]
    until(lambda: crew.row("kelly")["mail_wait"] == "it is working")
    (crew.folder / "go").touch()
    crew.delivered(numbers[1])
    crew.reaches("kelly", activity="idle")
    throughout(1, lambda: WAKE_LINE not in prompts(crew))
    assert len(crew.desk("kelly").journal("mail")) == 1


@pytest.mark.parametrize("orders", [["hooks off Stop", "turn"], ["turn sleep:60"]], ids=["no_stop_hook", "esc"])
def test_a_turn_that_ends_with_no_hook_does_not_stay_working(crew, orders):
    crew.up({"kelly": fake()})
    crew.order("kelly", *orders)
    until(lambda: prompts(crew))
    crew.order("kelly", "esc")
    crew.reaches("kelly", activity="idle")
    crew.delivered(crew.send("kelly", "Still flowing."))
    assert not crew.cards()


def test_a_dialog_holds_mail_and_its_dismissal_needs_no_hook(crew):
    crew.up({"kelly": fake()})
    crew.order("kelly", "dialog")
    crew.reaches("kelly", activity="blocked")
    number = crew.send("kelly", "Behind a dialog.")
    throughout(1, lambda: crew.state_of(number) == "held")
    crew.order("kelly", "dismiss")
    crew.delivered(number)
    assert not crew.desk("kelly").journal("dialog_key")


def test_no_enter_is_sent_at_a_dialog_that_opens_after_the_wake_line(crew):
    crew.up({"kelly": fake("--do", "set dialog_on_typing 1")})
    number = crew.send("kelly", "Careful.")
    crew.reaches("kelly", activity="blocked")
    throughout(2, lambda: not crew.desk("kelly").journal("dialog_key"))
    crew.order("kelly", "dismiss")
    crew.delivered(number)
    assert prompts(crew) == [WAKE_LINE]


@pytest.mark.parametrize(("engine", "why"), [(fake, "draft"), (plain, "half typed")])
def test_a_draft_is_untouched_and_the_mail_waits(crew, engine, why):
    crew.up({"kelly": engine()})
    crew.keyboard("kelly").press(b"half a line")
    until(lambda: "half a line" in crew.inspection("kelly").screen)
    number = crew.send("kelly", "Waiting.")
    until(lambda: why in (crew.row("kelly")["mail_wait"] or ""))
    assert why in crew.cli("status")
    crew.keyboard("kelly").press(b"\r")
    crew.delivered(number)
    assert prompts(crew) == ["half a line"]


def test_wake_overrides_what_keeps_the_mail_waiting(crew):
    crew.up({"kelly": fake()})
    assert "no mail" in crew.refused("wake", "kelly")
    crew.keyboard("kelly").press(b"draft ")
    until(lambda: "draft" in crew.inspection("kelly").screen)
    number = crew.send("kelly", "Waiting.")
    until(lambda: crew.row("kelly")["mail_wait"])
    crew.cli("wake", "kelly")
    crew.delivered(number)


def test_a_swallowed_enter_still_gives_exactly_one_submission(crew):
    crew.up({"kelly": fake("--do", "set swallow 1")})
    crew.delivered(crew.send("kelly", "Once."))
    throughout(1.5, lambda: prompts(crew) == [WAKE_LINE])


@pytest.mark.parametrize("engine", [fake, plain])
def test_a_wake_line_that_is_echoed_but_never_submitted_delivers_nothing(crew, engine):
    crew.up({"kelly": engine("--do", "set swallow 100")})
    number = crew.send("kelly", "Never.")
    stuck = ("it has not answered the wake line", "the last try did not get through")
    until(lambda: crew.row("kelly")["mail_wait"] in stuck)
    assert crew.state_of(number) == "queued"
    assert crew.inspection("kelly").screen.count(WAKE_LINE) == 1


@pytest.mark.parametrize("mishap", ["esc", "api_error", "crash"])
def test_mail_is_repeated_under_its_id_when_the_model_never_responded(crew, mishap):
    crew.up({"kelly": fake()})
    crew.order("kelly", "set fail 1" if mishap == "api_error" else "set think 60")
    number = crew.send("kelly", "Again.")
    until(lambda: prompts(crew))
    if mishap == "esc":
        crew.order("kelly", "set think 0", "esc")
    elif mishap == "crash":
        crew.desk("kelly").order("exit 1")
    crew.delivered(number)
    assert crew.desk("kelly").mail().count(f"[inview mail {number} ") == 1
    assert len(prompts(crew)) >= 2


def test_a_usage_limit_holds_mail_under_one_card_for_the_engine_and_ends_with_carry_on(crew):
    crew.up({name: fake() for name in ("kelly", "oscar")})
    for name in ("kelly", "oscar"):
        crew.order(name, "set limit 4", "turn")
    crew.card("limited", saying="Kelly, Oscar: The fake engine has reached a usage limit")
    number = crew.send("kelly", "Afterwards.")
    assert (crew.row("kelly")["activity"], crew.state_of(number)) == ("limited", "held")
    crew.delivered(number)
    until(lambda: "Carry on where you left off" in crew.desk("oscar").mail())
    until(lambda: not crew.client.cards())
    assert len(crew.cards()) == 1


def test_an_engine_with_no_bridge_that_takes_mail_is_typed_a_line_that_names_a_file(crew):
    crew.up({"shell": {"command": ["sh", "-c", "cat >> typed.txt"], "can_receive_inbox": True}})
    for text in ("One.", "Two."):
        crew.delivered(crew.send("shell", text))
    lines = until(lambda: len(lines := (crew.folder / "typed.txt").read_text().splitlines()) == 2 and lines)
    files = [Path(re.fullmatch("Read and act on the inview mail in (.*)", line)[1]) for line in lines]
    assert [file.read_text().splitlines()[1] for file in files] == ["One.", "Two."]


def test_mail_that_no_lead_can_take_stays_held_and_shows_on_a_card(crew):
    agents = {"michael": plain("--no-hooks", watchdog={"grace": 0.5}), "builds": {"command": ["sleep", "60"]}}
    crew.up(agents, lead="michael", mail={"forward_after": 0})
    crew.card("out_of_sight")
    numbers = [crew.send(name, "Stuck.") for name in agents]
    crew.card("out_of_sight", saying="it is the lead's own")
    crew.card("mail_held", saying="the lead, Michael, cannot take it now")
    assert [crew.state_of(number) for number in numbers] == ["held", "held"]
    crew.order("michael", "hooks on", "hook SessionStart")
    until(lambda: crew.desk("michael").mail().count("Stuck.") == 2)
    until(lambda: not crew.client.cards())
