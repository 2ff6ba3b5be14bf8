"""Keeps a start-up file that prints away from the hook, where an engine cannot give its hooks variables of their own.

BASH_ENV or ZDOTDIR then leads to a stand-in. For inview's hook, the stand-in does nothing. For any other command it
puts the variable back and reads the owner's file, so tools get the shell that they had. With quiet files, which is
usual, nothing is changed at all.
"""

import contextlib
import os
import shlex
from collections.abc import Mapping

from ...config.paths import replace_file
from ...supervisor.bus.messages import Cause
from .startup_files import HookRunner, StartupFile

# A script keeps the stand-in, because it may be the launcher of the engine. Bash expands the variable's value.
_BASH_STAND_IN = r"""
case ${BASH_EXECUTION_STRING-} in %s*) return ;; esac
eval "_inview_file=\"${INVIEW_BASH_ENV-}\""
case $_inview_file in "~/"*) _inview_file=$HOME/${_inview_file#??} ;; esac
if [ -n "${BASH_EXECUTION_STRING-}" ]; then BASH_ENV=${INVIEW_BASH_ENV-}; unset INVIEW_BASH_ENV; fi
if [ -r "$_inview_file" ]; then . "$_inview_file"; fi
unset _inview_file
"""
_ZSH_STAND_IN = r"""
case ${ZSH_EXECUTION_STRING-} in %s*) return ;; esac
if [[ -n ${INVIEW_ZDOTDIR-} ]]; then ZDOTDIR=$INVIEW_ZDOTDIR; else unset ZDOTDIR; fi
unset INVIEW_ZDOTDIR
if [[ -r ${ZDOTDIR-$HOME}/.zshenv ]]; then source ${ZDOTDIR-$HOME}/.zshenv; fi
"""


def owners_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Undoes `quiet_variables`, for a team that is started from within an agent."""
    restored = dict(env)
    for name in ("BASH_ENV", "ZDOTDIR"):
        if (original := restored.pop(f"INVIEW_{name}", None)) is not None:
            restored.pop(name, None)
            restored |= {name: original} if original else {}
    return restored


def quiet_variables(runner: HookRunner) -> dict[str, str]:
    """What to add to the engine's variables. This runs shells, and may write the stand-ins."""
    *program, socket, _ticket = runner.hook
    # A sandboxed tool can read the folder of the sockets, and cannot change it. It cannot read the state folder.
    folder, start_of_hook = os.path.dirname(socket), shlex.quote(shlex.join(program))
    added: dict[str, str] = {}
    for file in runner.spoilers(avoidable_only=True):
        with contextlib.suppress(OSError):  # The engine still runs, and a card names the file.
            if file.kind == "bashrc":
                added["SHLVL"] = "1"  # An engine that is started from a terminal has this too.
            elif file.kind == "bash_env":
                _install(f"{folder}/bash_env", _BASH_STAND_IN % start_of_hook)
                added |= {"BASH_ENV": f"{folder}/bash_env", "INVIEW_BASH_ENV": runner.env["BASH_ENV"]}
            else:
                _install(f"{folder}/.zshenv", _ZSH_STAND_IN % start_of_hook)
                added |= {"ZDOTDIR": folder, "INVIEW_ZDOTDIR": runner.env.get("ZDOTDIR", "")}
    return added


def _install(path: str, text: str) -> None:
    """Every worker of the team may be writing the same file."""
    replace_file(draft := f"{path}-{os.getpid()}", os.fsencode(text))
    os.replace(draft, path)


def spoiled_replies(runner: HookRunner) -> list[Cause]:
    """What still spoils replies. It never quotes what is printed, which may be anything of the owner's."""
    return [_cause(file, runner) for file in runner.spoilers()]


def _cause(file: StartupFile, runner: HookRunner) -> Cause:
    shell = os.path.basename(file.shell)
    when = f"If the engine runs its hook with {shell}" if runner.hook_shell == "unknown" else "When a hook runs"
    finding = (
        f"{when}, {file.path or f'a start-up file of {shell}'} prints something or keeps the hook from answering, "
        "so the engine cannot read inview's replies."
    )
    remedy = "Make that file, and those that it reads, print only in an interactive shell."
    if runner.hook_shell == "unknown":
        remedy += ' Or have the engine use `sh -c "$INVIEW_HOOK"`.'
    return Cause(finding, remedy)
