"""A fake coding agent that speaks the `$INVIEW_HOOK` contract and misbehaves on request. It needs no account.

Orders are shell-like words. They come from `--do`, or from the pipe `DESK/orders` while it runs.

Take effect at once:
    hooks off [EVENT...] | hooks on     stop calling all or some hooks, or start again
    rename [RECORD_TYPE...]             write these types of record under names that nobody knows
    hook EVENT                          send one event
    set NAME NUMBER                     see `Quirks`
    dialog | dismiss | esc              open a dialog; close it with no hook; end the turn with no hook
    dialog TEXT                         open a dialog that has no hook
    say TEXT | flood MEGABYTES          write to the terminal
    plan STEP...                        the steps of the next turn that a typed line begins
    answers TEXT...                     the model's last words in its next turns, in place of "Done."
    daemon                              start a process in a session of its own, with no variables
    nested [resumed]                    run another engine, which inherits the hook, perhaps in the same conversation
    clear | exit CODE

Take a turn, in order:
    turn [STEP...]      where a step is `sleep:SECONDS`, `run:COMMAND`, `TOOL:JSON` or `work:COUNT` (a tool a second)
                        or `ask:COMMAND`, which needs approval; `ask:["COMMAND", ...]` asks for several at once

At a permission prompt, Enter approves and `n` refuses. With `set hides_dialog 1`, it waits for its hook.

Typing `/exit` at its terminal ends it.

`DESK/journal.jsonl` says what it really did: `start`, `prompt`, `mail` (once its model has responded to it),
`context`, `tool`, `refused`, `dialog_key`, `daemon`, `order` and `end`.
"""
