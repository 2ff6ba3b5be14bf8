"""The dashboard's keys. Digits act on the card and letters on the selection, so a new card takes over no key."""

from textual.binding import Binding, BindingType

from . import timeline

# Each has its keys, its action, and the footer's word for it.
_KEYS = (
    ("tab", "turn_page(1)", "Page"),
    ("a", "agent('attach')", "Attach"),
    ("r", "agent('restart')", "Restart"),
    ("p", "agent('pause')", "Pause"),
    ("u", "agent('resume')", "Resume"),
    ("enter", "read", "Read"),
    ("g", "assign_task", "Give"),
    ("d", "finish_task", "Done"),
    ("s", "send", "Send"),
    ("t", "add_task", "Task"),
    ("slash", "find", "Find"),
    ("question_mark", "help", "Help"),
    ("q", "quit", "Quit"),
    ("ctrl+c", "quit", ""),
    ("1", "card(1)", ""),
    ("2", "card(2)", ""),
    ("3", "card(3)", ""),
    ("4", "card(4)", ""),
    ("n", "next_card(1)", ""),
    ("N", "next_card(-1)", ""),
    ("c", "read_card", ""),
    ("x", "agent('stop')", ""),
    ("w", "agent('wake')", ""),
    ("up,k", "step(-1)", ""),
    ("down,j", "step(1)", ""),
    ("pageup", "leap(-1)", ""),
    ("pagedown", "leap(1)", ""),
    ("home", "step(-1000000)", ""),
    ("end", "step(1000000)", ""),
    ("right", "turn_page(1)", ""),
    ("left,shift+tab", "turn_page(-1)", ""),
    ("f", "fill", ""),
    ("z", "zoom", ""),
    ("escape", "reset", ""),
)
_SPELLED = {"tab": "Tab", "enter": "Enter"}

# Only with priority is each key finished before the next is routed. A slow link delivers several at once.
BINDINGS: list[BindingType] = [
    Binding(keys, action, word, show=bool(word), key_display=_SPELLED.get(keys), priority=True)
    for keys, action, word in _KEYS
]

# These actions work only on some pages.
ONLY_ON = {
    "agent": ("terminal",),
    "find": ("terminal",),
    "read": ("mail", "tasks", "history"),
    "assign_task": ("tasks",),
    "finish_task": ("tasks",),
}

HELP = f"""\
Card      1 2 what its buttons say   3 Pause or Resume
          4 Dismiss   n, N next and previous card   c read it all
Agent     a Attach   r Restart & Continue   p Pause   u Resume
          x Stop   w Wake   / find by name, sight or activity
Work      s send mail   t add a task
          In Mail, Tasks and History: Enter reads it all
          In Tasks: g gives it to an agent   d marks it done
Move      ↑ ↓ j k PgUp PgDn Home End, or the mouse
          Tab ← → change page   f enlarges the page   Esc goes back
Timeline  {timeline.HOOK} a hook came   {timeline.OUTPUT} output with no hook   {timeline.QUIET} nothing
          {timeline.UNSEEN} output while out of sight   z zooms

q quits. The team keeps running."""
