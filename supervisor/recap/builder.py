"""Reads each conversation that an agent had in a span, and adds what the team's own files know."""

import itertools
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec

from ...config.errors import UserError
from ...config.names import title
from ...config.paths import Paths
from ...config.team import Team, TeamFile
from ...config.text import count
from ...workers.engines import engine_named
from ...workers.engines.fault_guard import describe_error
from ...workers.state.saved import UNSEEN_KEPT, SavedState, SavedStateFile
from ...workers.state.stints import NOTICED_WITHIN, Stint, StintList, load_stints
from ...workers.turns.store import TurnStore
from ..storage import queries
from .collector import Collector, by_time
from .report import Lapse, Prompt, Recap
from .unseen import lapses, mark_unseen

_FAR_AHEAD = 86400  # A record with a later time than this from now is damaged.
_RECORDED_WITHIN = 60.0  # A turn's last record is this close to its end.


def build_recap(paths: Paths, name: str, project: str, since: float, most: int | None) -> Recap:
    """`project` is where the config's folder is now. `most` cuts each list but the unseen to its latest entries."""
    return _Builder(paths, name, project, since, most).build()


class _Builder:
    def __init__(self, paths: Paths, name: str, project: str, since: float, most: int | None) -> None:
        self._paths, self._name, self._most, self._asked_since = paths, name, most, since
        self._team = _last_team(paths)
        self._saved: SavedState = SavedStateFile(paths, name).load()
        self._list = load_stints(paths, self._team, name) if self._team else StintList()
        self._since = max(since, self._list.agent_since)
        old_places = {stint.project for stint in self._list.stints}
        self._moved = _mover(old_places | {os.path.dirname(self._team.config)} if self._team else set(), project)
        self._collector = Collector(most, self._moved)
        self._gaps: list[str] = []
        # The worker knows these from hooks too, so they hold even if nothing in the transcript is understood.
        self._answered = [turn.at for turn in TurnStore(paths, name).load().ended if turn.outcome == "done"]

    def build(self) -> Recap:
        collector, agent = self._collector, self._team and self._team.agents.get(self._name)
        folder = self._moved(agent.cwd) if agent else None
        if agent and not engine_named(agent.engine).recap_type:
            self._gaps.append("inview knows no transcript for its engine, so it can tell only of mail and sight.")
        self._read_conversations()
        collector.prompts += self._mail()
        commits, could_ask_git = collector.commits.commits(self._moved, folder)
        if not could_ask_git:
            self._gaps.append("Git could not be asked about a commit that printed nothing, so it may be missing.")
        files, out_of_sight = collector.files(), self._lapses()
        unseen = [call for call in self._saved.unseen if call.at >= self._since]
        if len(unseen) >= UNSEEN_KEPT:
            self._gaps.append(f"inview keeps only the last {UNSEEN_KEPT} calls that ran unseen.")
        totals, cut = collector.totals(len(files), len(commits)), slice(self._most and -self._most, None)
        commands = sorted(collector.commands, key=by_time)[cut]
        mark_unseen(commands, out_of_sight, unseen)
        return Recap(
            agent=self._name,
            since=self._asked_since,
            folder=folder,
            gaps=self._gaps,
            unseen=unseen,
            out_of_sight=out_of_sight,
            totals=totals,
            prompts=sorted(collector.prompts, key=by_time)[cut],
            answers=sorted(collector.answers, key=by_time)[cut],
            files=sorted(files, key=by_time)[cut],
            commands=commands,
            commits=sorted(commits, key=by_time)[cut],
            other_tools=dict(collector.other_tools.most_common()),
        )

    def _read_conversations(self) -> None:
        conversations: dict[tuple[str, str], list[Stint]] = defaultdict(list)
        for stint, later in itertools.zip_longest(self._list.stints, self._list.stints[1:]):
            begin, end = stint.since + NOTICED_WITHIN + 1, later.since if later else math.inf
            stint.had_turn |= any(begin < at < end for at in self._answered)  # Dead hooks leave it unset.
            conversations[stint.engine, stint.conversation].append(stint)
        for stints in conversations.values():
            if any(map(self._is_in_span, stints)) and (gap := self._read(stints)):
                self._gaps.append(gap)
        if self._list.dropped_until > self._since:
            self._gaps.append("inview no longer has a list of its oldest conversations.")
        if any(stint.inherited and self._is_in_span(stint) for stint in self._list.stints):
            self._gaps.append("An earlier inview noted only its latest conversation, so any before that is missing.")
        due_at = max(self._answered, default=0) - _RECORDED_WITHIN
        if not self._gaps and due_at >= self._since and self._collector.worked_at < due_at:
            self._gaps.append(
                "It finished a turn that inview cannot find in its transcript, so work is missing. "
                "An update may have changed the engine's format: `inview doctor` checks that."
            )

    def _is_in_span(self, stint: Stint) -> bool:
        return (stint.until or math.inf) >= self._since

    def _read(self, stints: list[Stint]) -> str | None:
        """Returns what is missing from this one conversation."""
        last, had_turn = stints[-1], any(stint.had_turn for stint in stints)
        if not (reader_type := engine_named(last.engine).recap_type):
            return None
        subject = f"The transcript of conversation {last.conversation}"
        if not (transcript := next((stint.transcript for stint in reversed(stints) if stint.transcript), None)):
            return f"{subject} was never found, so what was done in it is missing." if had_turn else None
        windows = [
            (max(stint.since or self._adopted_at(), self._since), stint.until or time.time() + _FAR_AHEAD)
            for stint in filter(self._is_in_span, stints)
        ]
        reader = reader_type(last.conversation, Path(self._paths.agent(self._name, "engine")), min(windows)[0])
        try:
            self._collector.add(reader.read(self._moved(transcript)), windows, last.folder)
        except (FileNotFoundError, NotADirectoryError):
            return f"{subject} is gone, so what was done in it is missing. It was {transcript}." if had_turn else None
        except Exception as error:  # No format is certain, and the other conversations can still be shown.
            return f"{subject} cannot be read, so work may be missing: {describe_error(error)}."
        if reader.unread:
            return f"{subject} has {count(reader.unread, 'record')} that inview cannot read, so work may be missing."
        return None

    def _adopted_at(self) -> float:
        """Version 0.1.0 did not note when it took up `resume:`, but that was not before the agent's first verdict."""
        verdicts = queries.verdicts(self._paths, self._name) if self._saved.config_resume else []
        return verdicts[0]["at"] - 1 if verdicts else 0

    def _mail(self) -> list[Prompt]:
        sightings = self._collector.mail
        try:
            mail = queries.mail_given_to(self._paths, self._name, self._since)
            newest = queries.mail(self._paths, None, 1)
        except UserError as error:
            self._gaps.append(f"Mail is missing from the prompts. {error}")
            return []
        if sightings.highest > (newest[0]["id"] if newest else 0):
            self._gaps.append(f"{title(self._name)} was given mail that is no longer in {self._paths.mail_db}.")
        return [prompt for prompt in sightings.prompts(mail, self._saved.delivered) if prompt.at >= self._since]

    def _lapses(self) -> list[Lapse]:
        try:
            return lapses(queries.verdicts(self._paths, self._name), self._since)
        except UserError as error:
            self._gaps.append(f"inview cannot tell when it was out of sight. {error}")
            return []


def _last_team(paths: Paths) -> Team | None:
    """None if the team has never been up."""
    try:
        return TeamFile(paths.team).current()
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{paths.team} cannot be read: {error}. `inview up` writes it again.") from None


def _mover(old_places: set[str], project: str) -> Callable[[str], str]:
    """Tells where a path is now. A project whose old folder is still there was copied, and not moved."""
    gone = [place for place in old_places if place != project and not os.path.isdir(place)]

    def moved(path: str) -> str:
        return next((project + path[len(old) :] for old in gone if f"{path}/".startswith(f"{old}/")), path)

    return moved
