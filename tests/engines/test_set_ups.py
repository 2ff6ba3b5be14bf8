"""Every real engine: mail arrives, and only at a safe moment, however the owner's machine is set up."""

import psutil
import pytest

from inview.workers.mail.delivery import WAKE_LINE
from support import mail_cases
from support.drivers.gemini import DRIVER as GEMINI
from support.set_ups import SET_UPS, SetUp

SEPARATE = [pytest.param(name, marks=pytest.mark.thorough) for name in SET_UPS if name not in ("usual", "combined")]


@pytest.fixture(params=["combined", *SEPARATE])
def set_up(request):
    return SET_UPS[request.param]


def assert_in_force(set_up, actor):
    engine = psutil.Process(actor.row["pid"])
    assert engine.environ().items() >= set_up.env.items()
    if set_up.not_root:
        with open(f"/proc/{engine.pid}/status") as status, open(f"/proc/{engine.pid}/uid_map") as ids:
            assert "CapEff:\t0000000000000000" in status.read()
            assert ids.read().split()[0] == "1000"
    if set_up.columns:
        assert actor.fits(set_up.columns)


def test_mail_arrives_under_a_set_up(stage, crew, set_up):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    mail_cases.behind_a_draft(kelly)
    mail_cases.behind_a_dialog(kelly)
    mail_cases.while_busy(kelly, ["While busy."])
    kelly.reaches(activity="idle")
    kelly.normal_mode()
    before = kelly.model.requests[-1].said.count(WAKE_LINE)
    mail_cases.while_idle(kelly, "While idle.")
    assert kelly.model.requests[-1].said.count(WAKE_LINE) == before + 1  # No letter of it was taken for a command.
    assert_in_force(set_up, kelly)
    assert [card["kind"] for card in crew.cards()] == ["waiting_at_dialog"]


@pytest.mark.thorough
@pytest.mark.parametrize(("driver", "set_up"), [(GEMINI, SetUp(columns=22))], ids=["gemini"])
def test_mail_arrives_where_the_placeholder_no_longer_fits_on_one_row(stage, set_up):
    kelly = stage.cast()
    stage.up()
    assert_in_force(set_up, kelly)
    mail_cases.while_idle(kelly, "While idle.")
