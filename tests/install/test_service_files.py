"""The example files for systemd and launchd. Neither manager runs here, so the files are only read."""

import plistlib
import shutil
import subprocess

import pytest

from support import ROOT
from support.crew import INVIEW

EXAMPLES = ROOT / "config/examples"


def test_systemd_signals_only_inview_and_lets_the_team_outlive_an_oom_kill():
    lines = (EXAMPLES / "inview.service").read_text().splitlines()
    assert [line for line in lines if line.startswith(("KillMode", "OOMPolicy"))] == [
        "KillMode=process",
        "OOMPolicy=continue",
    ]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_understands_every_line(tmp_path):
    unit = tmp_path / "inview.service"
    unit.write_text((EXAMPLES / unit.name).read_text().replace("%h/.local/bin/inview", INVIEW))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert unit.name not in result.stderr  # A key that it does not know is only a warning.


def test_launchd_does_not_throttle_the_team_and_gives_it_a_locale_and_a_log():
    job = plistlib.loads((EXAMPLES / "inview.plist").read_bytes())
    assert (job["ProcessType"], job["AbandonProcessGroup"]) == ("Interactive", True)
    assert job["EnvironmentVariables"]["LANG"].endswith(".UTF-8")
    assert job["StandardOutPath"] == job["StandardErrorPath"]
