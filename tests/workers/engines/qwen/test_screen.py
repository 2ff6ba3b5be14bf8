"""Qwen Code: its screen in other languages, modes and widths."""

import pytest

from inview.workers.engines.facts import (
    ScreenState,
)
from inview.workers.terminal.emulator import Terminal

RULE = "─" * 40


CHINESE = ["  按 'i' 进入插入模式，按 'Esc'", "进入普通模式"]


GERMAN = ["  Nachricht eingeben oder @Pfad/zur/Datei"]


def show(engine, *rows, cursor=(0, 30)):
    terminal = Terminal(lambda _: None)
    terminal.feed(("\r\n".join(rows) + f"\x1b[{cursor[1] + 1};{cursor[0] + 1}H").encode())
    return engine.read_screen(terminal)


def boxed(engine, lines, above=("",), at_start=True):
    rows = [*above, RULE, f"> {lines[0]}", *(f"  {line}" for line in lines[1:]), RULE, "  -- NORMAL --"]
    return show(engine, *rows, cursor=(2 if at_start else 9, len(above) + 1))


def test_a_placeholder_in_any_language_is_an_empty_box(make):
    engine = make()
    assert boxed(engine, CHINESE, at_start=False) == ScreenState("idle", box="")
    assert boxed(engine, ["/language ui de"], at_start=False).box == "/language ui de"
    assert boxed(engine, GERMAN).box == ""
    assert boxed(engine, ["  Nachricht eingeben oder", "@Pfad/zur/Datei"], at_start=False).box == ""


def test_an_indented_draft_is_no_placeholder_wherever_the_cursor_is(make):
    engine = make()
    boxed(engine, GERMAN)
    assert boxed(engine, ["if  x = 1"], at_start=False).box
    assert boxed(engine, ["  x = 1"]).box
    assert boxed(engine, ["  y = 2"], at_start=False).box
    assert boxed(engine, ["  y = 2"]).box
    assert boxed(engine, [f"  line {number}" for number in range(10)]).box
    assert boxed(engine, GERMAN, above=["  附件：[clipboard-1.png]"]).box
    assert boxed(engine, GERMAN).box == ""


def test_work_shows_in_any_language_with_no_title(make):
    engine = make()
    assert boxed(engine, CHINESE, above=["  ⠴ 别急", "  (1m 3s · 按 esc 取消)"]).state == "working"
    assert boxed(engine, CHINESE, above=["  $ sleep 4", "", "  ⊷ Shell 命令 sleep 4", ""]).owner_command
    assert not boxed(engine, CHINESE, above=["  $ ls", "  > Go.", "  ⊷ 运行命令 sleep 4", ""]).owner_command
    assert show(engine, "   允许执行：'exec'？", "   › 1. 是，允许一次").state == "blocked"


@pytest.mark.parametrize("label", [">  ", "YOLO 模式 "])
def test_a_screen_readers_box_is_found_and_its_shell_mode_takes_no_mail(make, label):
    engine, placeholder = make(), "  输入您的消息或 @ 文件路径"
    assert show(engine, "footer", RULE, label + placeholder) == ScreenState("idle", box="")
    assert show(engine, "footer", RULE, label + "half a", "thought").box == "half a thought"
    assert show(engine, "footer", RULE, "接受编辑 " + placeholder).box == ""
    for footer in ("shell mode enabled (esc to disable)", "-- INSERT --"):
        assert show(engine, footer, RULE, "Shell 模式 " + placeholder).box is None
    assert show(engine, RULE, "name   value", "(checked) 1. 是").state == "blocked"
