"""Which screens of an unknown program seem to ask something."""

import pytest

from inview.workers.engines.generic.screen import ReportedStateReader
from inview.workers.terminal.emulator import Terminal

HIDE_CURSOR = "\x1b[?25l"


def seems_to_ask(output):
    terminal = Terminal(lambda _: None)
    terminal.feed(output.replace("\n", "\r\n").encode())
    return ReportedStateReader().read(terminal).seems_to_ask


@pytest.mark.parametrize(
    "output",
    [
        "Do you trust this folder? ",
        "Ordner vertrauen [j/N] ",
        "是否信任此文件夹？",
        "Overwrite (y/n)\n",
        "Continue connecting (yes/no/[fingerprint])? ",
        "Add .env to .gitignore? (Y)es/(N)o/(D)on't ask again [Yes]: ",
        "Allow this? [Enter approves]",
        "Terms of use\nPress Enter to accept\n",
        "Enter passphrase for key 'work': ",
        "Themes\n1) Dark\n2) Light\nChoose [1]: ",
        f"{HIDE_CURSOR}Vertrauen\n ❯ 1. Ja\n   2. Nein\n\nEsc",
        f"{HIDE_CURSOR}│ ● 1. Trust folder │\n│   2. Do not trust │\n",
        f"{HIDE_CURSOR}┃ Allow once   Reject   enter confirm\n┃\n╰──\n",
        f"{HIDE_CURSOR}Theme\n  Dark\n❯ Light\n",
    ],
)
def test_a_question_or_a_menu_is_noticed(output):
    assert seems_to_ask(output)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "user@host:~/src (feature/mail)$ ",
        "(feature/mail)> ",
        "In [1]: ",
        "Connecting (0/1)",
        f"{HIDE_CURSOR}  done\n\n❯ thanks\n\n────\n❯ \n",
        "Shall I go on? [y/N]\n> ",
        "1. First\n2. Second\nYou: ",
        "Ready. What next?\n",
        f"{HIDE_CURSOR}● 1. First\n  2. Second\n────\n❯ \n────\n  ? for shortcuts\n",
        f"{HIDE_CURSOR}❯ Read and act on the inview mail in /home/me/state/agents/kelly/\n  mail/mail-1.md\n❯ \n",
        f"{HIDE_CURSOR}❯ Try a question\n────\n  Enter to send\n",
        "\x1b]7501;state=idle\x1b\\How can I help? ",
    ],
)
def test_a_prompt_or_a_models_answer_is_no_question(output):
    assert not seems_to_ask(output)
