"""The fork server. It imports all that a worker needs once, so that each starts in milliseconds and shares the memory.

The supervisor writes one `Assignment` a line, and reads back the worker's pid. Workers outlive both.
"""

import gc
import logging
import os
import signal
import sys
from typing import NoReturn

import msgspec

from ..config.paths import Paths
from ..config.team import Team
from ..supervisor.process import durable, locks
from ..supervisor.process.loop import open_log
from ..supervisor.process.preload import load_basics, load_modules
from .engines import all_engines
from .engines.decoding import Payload
from .engines.facts import Spent
from .engines.fault_guard import describe_error
from .guards.prices import cost_of
from .launch.environment import not_inherited
from .state.life_cycle import Change, outcome_of
from .state.saved import Assignment, SavedStateFile
from .terminal.emulator import Terminal
from .worker import Worker

FLUSH_TIMEOUT = 1.0


def work(assignment: Assignment, lock: int) -> NoReturn:
    paths = Paths(assignment.state_dir)
    saved_file = SavedStateFile(paths, assignment.name)
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1):
            os.dup2(nowhere, descriptor)
        open_log(paths.log(assignment.name))
        Worker(assignment, saved_file, lock).serve()
    except Exception as error:
        logging.exception("The worker failed")
        outcome = outcome_of(assignment.run, Change.WORKER_FAILED, describe_error(error))
        saved_file.save(msgspec.structs.replace(saved_file.last_saved or assignment.saved, outcome=outcome))
    finally:
        durable.finish(FLUSH_TIMEOUT)
        os._exit(0)


def warm_up() -> None:
    """Libraries build much on first use. What is built here is shared, and not paid for by each worker."""
    all_engines()
    not_inherited()
    for kind in (Team, Assignment, *_with_subclasses(Payload)):
        msgspec.json.Decoder(kind)
    cost_of(Spent(0, "", "no such model", 1, 1), {})
    load_modules(["genai_prices.decompose", "genai_prices.validation"])  # Only a model with a price needs these.
    terminal = Terminal(lambda _: None)
    terminal.feed(b"\x1b]7501;state=idle\x1b\\\x1b[cwarm")
    _ = terminal.rows(), terminal.contents(), terminal.style(0, 0), terminal.title, terminal.bracketed_paste
    load_basics()


def _with_subclasses(kind: type) -> list[type]:
    return [kind, *(descendant for child in kind.__subclasses__() for descendant in _with_subclasses(child))]


def main() -> None:
    warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The supervisor learns of a death from the lock.
    gc.freeze()  # Collection would otherwise write to, and so copy, every shared page.
    for line in sys.stdin.buffer:
        assignment = msgspec.json.decode(line, type=Assignment)
        lock = locks.take(Paths(assignment.state_dir).lock(assignment.name))
        if not (pid := os.fork()):
            locks.sign(lock, locks.Holder(os.getpid(), assignment.run, assignment.build))
            work(assignment, lock)
        os.close(lock)
        os.write(1, b"%d\n" % pid)


if __name__ == "__main__":
    main()
