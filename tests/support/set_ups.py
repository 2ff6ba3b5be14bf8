"""Ordinary ways in which an owner's machine differs from the tests' own. `--set-up NAME` applies one to any stage."""

from dataclasses import dataclass, field

# A user namespace gives inview and its engines another user id and no capabilities, so permission bits bind. The user
# still owns what the tests' user owns. This proves that nothing needs root's powers, and not that /etc is left alone.
AS_ORDINARY_USER = ("unshare", "--map-user=1000", "--map-group=1000")
CHINESE = {"LANG": "zh_CN.UTF-8"}  # The engines go by the name, so the locale need not be installed.


@dataclass(frozen=True)
class SetUp:
    env: dict[str, str] = field(default_factory=dict)  # in the shell where the owner types `inview up`
    vim: bool = False
    screen_reader: bool = False
    columns: int | None = None  # of the owner's terminal, which is attached from the start
    light: bool = False  # The owner's terminal has dark text on white.
    not_root: bool = False
    partly: bool = False  # An engine that lacks one of the modes runs with the rest, and is not skipped.


SET_UPS = {
    "usual": SetUp(),
    "chinese": SetUp(env=CHINESE),
    "german": SetUp(env={"LANG": "de_DE.UTF-8"}),
    "vim": SetUp(vim=True),
    "no_color": SetUp(env={"NO_COLOR": "1"}),
    "narrow": SetUp(columns=40),
    "light": SetUp(light=True),
    "not_root": SetUp(not_root=True),
    "screen_reader": SetUp(screen_reader=True),
    # Screen reader mode is left out, since its layout would hide what the others do to the usual one.
    "combined": SetUp(env=CHINESE | {"NO_COLOR": "1"}, vim=True, columns=40, not_root=True, partly=True),
}
