"""The options of Qwen Code that a restart must drop or reword."""

import os
from collections.abc import Sequence

from ..common.once import Grammar
from ..common.options import split_options

GRAMMAR = Grammar(
    "qwen",
    flags=(
        *("--bare", "--chat-recording", "--continue", "-c", "--debug", "-d", "--experimental-lsp", "--fork-session"),
        *("--insecure", "--no-chat-recording", "--openai-logging", "--safe-mode", "--screen-reader", "--telemetry"),
        *("--telemetry-log-prompts", "--yolo", "-y"),
    ),
    lists=(
        *("--add-dir", "--allowed-mcp-server-names", "--allowed-tools", "--core-tools", "--disabled-slash-commands"),
        *("--exclude-tools", "--extensions", "-e", "--fallback-model", "--include-directories"),
    ),
)
RESUMING = ("--resume", "-r", "--continue", "-c")
CHOOSING = (*RESUMING, "--fork-session", "--session-id")
ONCE = (*CHOOSING, "--prompt-interactive", "-i", "--prompt", "-p")
FOLDER_LISTS = ("--include-directories", "--add-dir")
_PATH_OPTIONS = (*FOLDER_LISTS, "--mcp-config", "--openai-logging-dir", "--json-file", "--input-file")


def with_absolute_paths(args: Sequence[str], cwd: str) -> list[str]:
    """The same arguments for an engine that starts in another folder."""

    def absolute(name: str, value: str) -> str:
        if value.lstrip().startswith("{"):  # `--mcp-config` also takes JSON.
            return value
        paths = [part.strip() for part in value.split(",")] if name in FOLDER_LISTS else [value]
        return ",".join(path if path.startswith("~") else os.path.join(cwd, path) for path in paths)

    words: list[str] = []
    for option in split_options(args):
        if option.name in _PATH_OPTIONS:
            values = option.following if option.attached is None else (option.attached, *option.following)
            words += [option.name, *(absolute(option.name, value) for value in values)]
        else:
            words += option.words
    return words
