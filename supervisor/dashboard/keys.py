"""The dashboard's keys. A card has keys of its own, so a new card takes over none that acts on the selection."""

from textual.binding import Binding, BindingType

from . import timeline

# Each has its keys, its action, and the footer's word for it.
_KEYS = (
    ("space", "next_agent", "Next"),
    ("tab", "turn_page(1)", "Page"),
    ("enter", "enter_agent", "Attach"),
    ("m", "agent('read')", "Message"),
    ("r", "agent('restart')", "Restart"),
    ("enter", "read", "Read"),
    ("r", "reply", "Reply"),
    ("x", "cancel_mail", "Cancel"),
    ("g", "assign_task", "Give"),
    ("d", "finish_task", "Done"),
    ("x", "remove_task", "Drop"),
    ("s", "send", "Send"),
    ("t", "add_task", "Task"),
    ("question_mark", "help", "Help"),
    ("q", "quit", "Quit"),
    ("ctrl+c", "quit", ""),
    ("y", "allow", ""),
    ("d", "deny", ""),
    ("D", "deny_with_reason", ""),
    ("1", "card(1)", ""),
    ("2", "card(2)", ""),
    ("3", "card(3)", ""),
    ("4", "card(4)", ""),
    ("n", "next_card(1)", ""),
    ("N", "next_card(-1)", ""),
    ("c", "read_card", ""),
    ("a", "agent('attach')", ""),
    ("p", "agent('pause')", ""),
    ("u", "agent('resume')", ""),
    ("slash", "find", ""),
    ("i", "show_page('inbox')", ""),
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
_SPELLED = {"tab": "Tab", "enter": "Enter", "space": "Space"}

# Only with priority is each key finished before the next is routed. A slow link delivers several at once.
BINDINGS: list[BindingType] = [
    Binding(keys, action, word, show=bool(word), key_display=_SPELLED.get(keys), priority=True)
    for keys, action, word in _KEYS
]

# These actions work only on some pages.
ONLY_ON = {
    "agent": ("terminal",),
    "enter_agent": ("terminal",),
    "find": ("terminal",),
    "read": ("mail", "tasks", "history", "inbox"),
    "reply": ("inbox",),
    "cancel_mail": ("mail",),
    "assign_task": ("tasks",),
    "finish_task": ("tasks",),
    "remove_task": ("tasks",),
    "deny": ("terminal", "mail", "history", "inbox"),  # On the Tasks page, its key marks a task done.
}

HELP = f"""\
Space     goes to the next agent that needs you
Request   y Allow, or read it first if it is long
          d Deny   D deny and say why
Card      1 2 what its buttons say   3 Pause or Resume   4 Dismiss
          n, N next and previous card   c read it all
Agent     Enter or a Attach   m its last message   / Find
          r Restart & Continue   p Pause   u Resume   x Stop   w Wake
Work      s send mail   t add a task   i Inbox
          In a list: Enter reads it all
          In Inbox: r replies   In Mail: x cancels it
          In Tasks: g gives it to an agent   d marks it done   x removes
Move      ↑ ↓ j k PgUp PgDn Home End, or the mouse
          Tab ← → change page   f enlarges the page   Esc goes back
Timeline  {timeline.HOOK} a hook came   {timeline.OUTPUT} output with no hook   {timeline.QUIET} nothing
          {timeline.UNSEEN} output while out of sight   z zooms

q quits. The team keeps running."""
