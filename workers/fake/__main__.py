"""The fake engine's command line."""

import argparse
from pathlib import Path

from . import __doc__ as description
from .engine import FakeEngine


def main() -> None:
    parser = argparse.ArgumentParser("fake", description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--desk", type=Path, help="a folder for its order pipe and its journal")
    parser.add_argument("--do", action="append", default=[], metavar="ORDER", help="an order to start with")
    parser.add_argument("--no-hooks", action="store_true", help="never call the hook")
    parser.add_argument("--first-prompt", action="store_true", help="check in at the first prompt, not at the start")
    parser.add_argument("--plain", action="store_true", help="report no status to the terminal")
    parser.add_argument("--once", action="store_true", help="take one turn and exit")
    parser.add_argument("--home", type=Path, help="where to keep transcripts")
    parser.add_argument("--session", help="the conversation's id")
    parser.add_argument("--version", action="version", version="1.0")
    options = parser.parse_args()
    engine = FakeEngine(options.home, options.session, options.desk, options.plain)
    engine.checks_in_at_prompt = options.first_prompt
    if options.once:
        engine.run_once()
    else:
        engine.run(["hooks off", *options.do] if options.no_hooks else options.do)


if __name__ == "__main__":
    main()
