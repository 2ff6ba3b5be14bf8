"""Commands that end in free text. The text is taken as it was typed, or refused."""

import codecs
import os
import sys
from collections.abc import Mapping, Sequence

import click

from ...config.errors import UserError


def sort_words(words: Sequence[str], options: Mapping[str, bool], before_text: int) -> list[str]:
    """The options, then `--`, then the arguments and the text.

    `options` says of each whether it takes a value, and `before_text` arguments come before the text. A `--` ends the
    options unless the text has begun. Beside text of several words, an option might be one of them, so it is refused,
    unless its value shows that it is meant and it stands at either end.
    """
    found: list[str] = []
    plain: list[str] = []
    places: list[tuple[str, int]] = []  # each option, and how many plain words came before it
    rest = iter(words)
    for word in rest:
        name, equals, _ = word.partition("=")
        if word == "--" and len(plain) <= before_text:
            plain += rest
            return [*found, "--", *plain]
        if word in options or options.get(name):
            found.append(word)
            if options[name] and not equals:
                if (value := next(rest, None)) is None:
                    raise click.UsageError(f"{name} needs a value. If it is part of the text, put that in quotes.")
                found.append(value)
            places.append((name, len(plain)))
        else:
            plain.append(word)
    names = [name for name, _ in places]
    for name, place in places:
        is_clear = place < before_text or (options[name] and place in (before_text, len(plain)))
        if len(plain) > before_text + 1 and not (is_clear and names.count(name) == 1):
            raise click.UsageError(f"{name} may be an option or part of the text. Put the text in quotes.")
    return [*found, "--", *plain]


class TextCommand(click.Command):
    """Its last argument is the text, which may start with a dash. So it has no `-h`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.help_option_names = ["--help"]
        if ctx.resilient_parsing:  # This is tab completion.
            return super().parse_args(ctx, args)
        params = self.get_params(ctx)
        options = {name: not one.is_flag for one in params if isinstance(one, click.Option) for name in one.opts}
        before_text = sum(isinstance(one, click.Argument) for one in params) - 1
        try:
            args = sort_words(args, options, before_text)
        except click.UsageError as error:
            raise click.UsageError(error.message, ctx) from None
        return super().parse_args(ctx, args)


def text_argument(words: Sequence[str]) -> str:
    """The words, or standard input for `-`."""
    from ..bus.mail_size import check_mail_size
    from ..bus.messages import MAX_MAIL_BYTES

    if list(words) != ["-"]:
        data = os.fsencode(" ".join(words))
    elif sys.stdin:
        data = sys.stdin.buffer.read(len(codecs.BOM_UTF8) + MAX_MAIL_BYTES + 1).removeprefix(codecs.BOM_UTF8)
    else:
        raise UserError("Standard input is closed, so there is no text.")
    check_mail_size(data)  # This comes first, since the read may have cut a character in two.
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise UserError(f"The text is not UTF-8 (at byte {error.start}), so nothing was sent.") from None
