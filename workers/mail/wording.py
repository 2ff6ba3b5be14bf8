"""How mail, and inview's introduction, are worded for the model and the screen.

The wording has no angle brackets, which some engines escape.
"""

from collections.abc import Sequence
from pathlib import Path

from ...config.names import INVIEW, OWNER, title
from ...config.paths import replace_file
from ...config.team import Agent, Team
from ...config.text import inert, one_line
from ...supervisor.bus.messages import Letter

HEADING_START = "inview mail"
READ_THE_FILE = "Read and act on the inview mail in"
NO_MAIL = "inview has no mail for you after all; anything waiting will come later. Do nothing now."
CARRY_ON = "You were restarted in the middle of a turn. Check what had been finished, then carry on where you left off."
CARRY_ON_AFTER_LIMIT = "Your last turn was cut short by a usage limit or API errors. Carry on where you left off."
GIVEN_EARLIER = "This mail's text is earlier in this conversation, in a turn that was cut short. Act on it now, once."
NOT_AFTER_TOOLS = "Nothing shows that its model got mail after a tool, so `send --now` waits for the end of a turn."
_SHOWN_LETTERS, _SHOWN_CHARACTERS = 10, 600
_FILES_KEPT = 200


def introduction(team: Team, agent: Agent, works_in: str | None = None) -> str:
    if team.lead == agent.name:
        lead = "You are the lead: you hand out the work."
    else:
        lead = f"The lead is {title(team.lead)}." if team.lead else "The team has no lead."
    folder = f" Your folder is {agent.folder}." if agent.folder else ""
    if works_in:  # Told only of its own folder, a model would leave its worktree.
        folder += f" This conversation works in {works_in}, so make your changes there."
    return (
        f"You are {title(agent.name)}, one of a team of agents that the owner runs with inview. {lead}{folder} "
        "Mail from the owner and from teammates is attached to your prompts, labelled with its sender; act on it. "
        "Use the tools of the inview MCP server to reply, send mail, see the team and work with tasks. "
        "The owner sees the last message of your turn, so an ordinary answer needs no mail. Mail to `owner` notifies "
        "them: send it when asked to, or for a decision or news that they must not miss, and never for progress."
    )


def _heading(letter: Letter) -> str:
    sender = {OWNER: "the owner", INVIEW: INVIEW}.get(letter.sender) or title(letter.sender)
    return f"{HEADING_START} {letter.id} from {sender}" + (
        f", forwarded to you as {letter.forwarded}" if letter.forwarded else ""
    )


def label(letter: Letter) -> str:
    """The line that comes before a letter's text, or that stands for it when the text is in a file."""
    return f"[{_heading(letter)}]"


def for_model(letters: Sequence[Letter]) -> str:
    return "\n\n".join(f"{label(letter)}\n{letter.text}\n[end of mail {letter.id}]" for letter in letters)


def for_screen(letters: Sequence[Letter]) -> str:
    def shown(text: str) -> str:
        return inert(text) if len(text) <= _SHOWN_CHARACTERS else one_line(text, _SHOWN_CHARACTERS)

    lines = [f"{_heading(letter)}: {shown(letter.text)}" for letter in letters[:_SHOWN_LETTERS]]
    if more := len(letters) - len(lines):
        lines.append(f"and {more} more")
    return "\n".join(lines)


def to_file(letters: Sequence[Letter], folder: Path, line_limit: int | None) -> Path:
    text = for_model(letters)
    if line_limit and any(len(line) > line_limit for line in text.split("\n")):
        width = line_limit // 2 - 1  # Engines count UTF-16 units, of which a character may take two.
        lines = ("\\\n".join(line[at : at + width] for at in range(0, len(line), width)) for line in text.split("\n"))
        text = "(Very long lines are split here, with a backslash at each break.)\n" + "\n".join(lines)
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("mail-*.md"), key=lambda path: path.stat().st_mtime)[:-_FILES_KEPT]:
        old.unlink()
    path = folder / f"mail-{letters[0].id}.md"
    replace_file(str(path), f"{text}\n".encode())
    return path


def pointer(letters: Sequence[Letter], path: Path) -> str:
    headings = "\n".join(label(letter) for letter in letters[:_SHOWN_LETTERS])
    return f"{headings}\nYour mail is in this file. Read all of it now, in parts if it is cut, and act on it: {path}"


def typed_line(path: Path) -> str:
    return f"{READ_THE_FILE} {one_line(str(path), 900)}"
