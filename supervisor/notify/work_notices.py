"""Which finished work and inbox mail a destination has yet to be sent, and the notice that reports them. No I/O.

An agent often writes to the owner and then ends its turn. That is one piece of news, so the mail is what is sent, and
the turn's last message only goes along with it if it is there in time.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...config.names import title
from ...config.text import count, inert, listed
from ..bus.messages import FinishedTurn
from .notices import MOST_NAMED, MOST_QUOTED, Notice, quote
from .receipts import MailNotice, Receipt

GATHER = 5.0  # News waits this long for more, so that agents that finish together make one message.
GATHER_MID_TURN = 10.0  # Mail from an agent that is still working waits this long for the turn to end.
# Once an agent's unread mail has made this many notices in this time, its next one waits for `FLOOD_PAUSE`.
FLOOD, FLOOD_WINDOW, FLOOD_PAUSE = 5, 3600.0, 900.0
MOST_FROM_ONE = 3  # messages that are quoted, apart from reports


class Unread(NamedTuple):
    id: int
    accepted_at: float
    sender: str
    is_report: bool
    text: str  # its start


class Finish(NamedTuple):
    """The end of work that the owner gave, which they have not seen."""

    turn: FinishedTurn
    is_answered: bool  # The owner hears of it by mail or a report.


class Work(NamedTuple):
    """All that the owner has not seen."""

    unread: Sequence[Unread] = ()  # the oldest first
    finishes: dict[str, Finish] = {}  # noqa: RUF012 (it is never changed)
    working: frozenset[str] = frozenset()


class AgentNews(NamedTuple):
    agent: str
    mail: list[Unread]
    finish: Finish | None

    @property
    def size(self) -> int:
        return len(self.mail) or 1

    @property
    def is_done(self) -> bool:
        return bool(self.finish and not self.finish.is_answered) or any(mail.is_report for mail in self.mail)


def unsent_news(work: Work, receipt: Receipt, now: float) -> list[AgentNews]:
    unread: dict[str, list[Unread]] = defaultdict(list)
    for mail in work.unread:
        if not _is_from_before(mail.accepted_at, receipt, now):
            unread[mail.sender].append(mail)
    news = []
    for agent in dict.fromkeys([*work.finishes, *unread]):
        earlier = receipt.mail.get(agent, ())
        mail = [one for one in unread[agent] if not earlier or _is_after(one, earlier[-1])]
        finish = work.finishes.get(agent)
        if finish and (receipt.turns.get(agent) == finish.turn.id or _is_from_before(finish.turn.at, receipt, now)):
            finish = None
        if finish and finish.is_answered and not any(one.accepted_at <= finish.turn.at for one in mail):
            finish = None
        item = AgentNews(agent, mail, finish)
        if finish or item.is_done or (mail and not _is_flooding(unread[agent], earlier, now)):
            news.append(item)
    return news


def _is_from_before(at: float, receipt: Receipt, now: float) -> bool:
    """Whether it is older than the destination. If the clock has been set back, new times are before `since` too."""
    return at < receipt.since and (receipt.since <= now or at > now)


def _is_after(mail: Unread, notice: MailNotice) -> bool:
    """Ids start again if the owner moves the database away, and times if the clock is set back."""
    return mail.id > notice.id or mail.accepted_at > notice.accepted_at


def _is_flooding(unread: list[Unread], earlier: tuple[MailNotice, ...], now: float) -> bool:
    ids = {mail.id for mail in unread}
    ignored = [notice for notice in earlier if notice.id in ids and abs(now - notice.sent_at) < FLOOD_WINDOW]
    return len(ignored) >= FLOOD and abs(now - ignored[-1].sent_at) < FLOOD_PAUSE


def waits(news: list[AgentNews], work: Work) -> dict[Hashable, float]:
    """How long each agent's news may wait for more. Its mail counts as one piece, so a flood brings on no retry."""
    return {
        (item.agent, item.finish and item.finish.turn.id): (
            GATHER_MID_TURN if item.agent in work.working and not item.finish else GATHER
        )
        for item in news
    }


def receipt_after(news: list[AgentNews], receipt: Receipt, now: float) -> Receipt:
    turns, mail = dict(receipt.turns), dict(receipt.mail)
    for item in news:
        if item.finish:
            turns[item.agent] = item.finish.turn.id
        if item.mail:
            earlier = mail.get(item.agent, ())
            latest = max(one.accepted_at for one in (*earlier, *item.mail))  # The clock may have been set back.
            mail[item.agent] = (*earlier, MailNotice(item.mail[-1].id, latest, now))[-FLOOD:]
    return replace(receipt, turns=turns, mail=mail)


def compose(news: list[AgentNews], team: str) -> Notice:
    done = listed([title(item.agent) for item in news if item.is_done], MOST_NAMED)
    writers = listed([title(item.agent) for item in news if not item.is_done], MOST_NAMED)
    heading = f"Done in {team}: {done}" if done else f"Mail in {team}: {writers}"
    if done and writers:
        heading += f"; mail from {writers}"
    paragraphs = [paragraph for item in news for paragraph in _paragraphs(item)]
    if rest := paragraphs[MOST_QUOTED:]:
        paragraphs[MOST_QUOTED:] = [f"There are {len(rest)} more: `inview status` and `inview inbox`"]
    return Notice(inert(" ".join(heading.split())), inert("\n\n".join(paragraphs)))


def _paragraphs(item: AgentNews) -> list[str]:
    who = title(item.agent)
    letters = [mail for mail in item.mail if not mail.is_report]
    paragraphs = [f"{who} writes: {quote(mail.text)}" for mail in letters[:MOST_FROM_ONE]]
    if rest := letters[MOST_FROM_ONE:]:
        paragraphs.append(f"{who} has sent {count(len(rest), 'more message')}: `inview inbox`")
    paragraphs += [f"{who} reports: {quote(mail.text)}" for mail in item.mail if mail.is_report]
    if item.finish:
        message = item.finish.turn.message.strip()
        paragraphs.append(f"{who} has finished: {quote(message)}" if message else f"{who} has finished.")
    return paragraphs
