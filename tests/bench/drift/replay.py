"""Runs a real `Worker` through one scenario of one engine, in virtual time, with or without a mutation."""

import contextlib
import os
import traceback
from pathlib import Path

import msgspec
from msgspec.structs import replace

from inview.config.paths import Paths
from inview.config.team import Price, Team
from inview.workers.state.saved import Assignment, SavedState
from inview.workers.worker import Worker

from . import mutations, oracle
from . import recording as r
from .files import Transcript
from .outcome import Outcome
from .player import Player
from .scenarios import SCENARIOS
from .script import Script
from .services import Services
from .tape import Tape
from .world import Over, SavedNowhere, World


class Replay:
    def __init__(self, engine, scenario, folder):
        """`folder` is for scratch files."""
        self.engine, self.scenario = engine, scenario
        self._root = Path(folder).resolve() / f"{engine}-{scenario}"
        recording = r.load(engine, SCENARIOS[scenario].run, self._root)
        self._script = Script(engine, SCENARIOS[scenario], recording)
        self._team = msgspec.convert(recording.header.team, Team)
        for agent in self._team.agents.values():
            os.makedirs(agent.cwd, exist_ok=True)
        os.makedirs(self._team.state_dir, exist_ok=True)
        os.symlink(self._root / "sockets", Paths(self._team.state_dir).sockets_link)
        self._transcript = Transcript(engine, recording.header)
        self.mutations, self.left_out = mutations.all_mutations(recording.moments)
        self._tape = Tape()
        self.before = self.run(None, self._tape)
        # Looking a price up would be a fifth of each replay's time, and no scenario has a cap on cost.
        self._team = replace(self._team, prices=dict.fromkeys(self._tape.models(), Price(1, 1)))

    def check_unchanged(self):
        """What is wrong with the replay that has no mutation. No case means anything unless this is empty."""
        before, charged = self.before, self._script.header.tokens
        judgement = oracle.judge(before, before)
        problems = {
            f"{judgement.result}: {judgement.why}": judgement.result != oracle.AS_BEFORE,
            f"it is degraded: {sorted(before.degraded)}": before.degraded,
            f"it has cards: {sorted(before.cards)}": before.cards.keys() - ({"cap"} if before.has_cap else set()),
            f"it left the recording: {before.cut}": before.cut,
            f"it let through: {sorted(before.let_through)}": before.let_through,
            # The last response may have been on its way when the engine was paused.
            f"it counted {before.tokens_counted} tokens of {charged}": not before.has_cap
            and before.tokens_counted != charged,
        }
        return [text for text, holds in problems.items() if holds]

    def judge(self, mutation, shortcut=True):
        """The judgement, and the outcome if the whole replay was needed."""
        cues = [cue for cue in self._script.cues if mutation.applies_to(cue.source, cue.kind)]
        if shortcut and self._tape.is_unmoved_by(mutation, cues, self._team, r.AGENT):
            return oracle.Judgement(oracle.AS_BEFORE), None
        outcome = self.run(mutation)
        return oracle.judge(outcome, self.before, mutation.source == "hook", mutation.hides_hook), outcome

    def run(self, mutation, tape=None):
        team, agent = self._team, self._team.agents[r.AGENT]
        outcome = Outcome(has_cap=agent.caps.tokens is not None)
        self._transcript.clear()
        player = Player(self._script, mutation, self._transcript, outcome)
        world = World(team, player, Services(agent, player, outcome), self._transcript, tape)
        assignment = Assignment(team.state_dir, r.AGENT, "run", "build", SavedState())
        with world.in_place(self._script.header.version), open(self._root / "lock", "w") as lock:
            try:
                worker = Worker(assignment, SavedNowhere(), lock.fileno())
                with contextlib.suppress(Over):
                    worker.serve()
                worker._witnesses.read_transcript()  # A real worker does this as it closes.
                outcome.tokens_counted = worker._heartbeat().usage.tokens
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                outcome.crash = f"{error!r} at {Path(place.filename).name}:{place.lineno}"
        if tape:
            self._spent = tape.spent_by_line()
        spent = {(n, key): tokens for n, line in player.played for key, tokens in self._spent.get(line, {}).items()}
        outcome.tokens_spent = sum(spent.values())
        outcome.stopped |= player.frozen
        return outcome
