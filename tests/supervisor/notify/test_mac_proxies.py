"""On macOS, a try never has urllib ask the system for proxies. macOS is stubbed, and scutil is a script."""

import os
import sys
import urllib.request

import pytest

from inview.supervisor.notify import carriers
from inview.supervisor.notify.notices import Notice

SETTINGS = """<dictionary> {
  ExceptionsList : <array> {
    0 : *.local
  }
  HTTPEnable : 0
  HTTPProxy : off.test
  HTTPSEnable : 1
  HTTPSPort : 3128
  HTTPSProxy : on.test
  __SCOPED__ : <dictionary> {
    en0 : <dictionary> {
      HTTPSEnable : 0
    }
  }
}"""


@pytest.mark.parametrize(
    ("settings", "own", "expected"),
    [
        ("", {}, {"no": "localhost,127.0.0.1,::1"}),
        (SETTINGS, {}, {"no": "localhost,127.0.0.1,::1,.local", "https": "http://on.test:3128"}),
        (SETTINGS, {"NO_PROXY": "*"}, {"no": "*"}),
    ],
    ids=["no proxy", "the system's", "the owner's variable"],
)
def test_urllib_finds_the_settings_in_variables(webhook, monkeypatch, tmp_path, settings, own, expected):
    (tmp_path / "scutil").write_text(f"#!/bin/sh\necho '{settings}'")
    (tmp_path / "scutil").chmod(0o755)
    hook = webhook()
    carriers.load_apprise()
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path), **own})
    monkeypatch.setattr(sys, "platform", "darwin")
    assert carriers.carry(hook.url, Notice("Title", "Body")) is None
    assert urllib.request.getproxies_environment() == expected
