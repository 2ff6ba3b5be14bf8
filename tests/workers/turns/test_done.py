"""What `status` says of a turn, from the fake engine's hooks to the table."""

import shlex

from inview.supervisor.bus.messages import MAX_QUOTE
from inview.supervisor.client import actions, turns
from support.crew import fake, until


def test_an_agent_is_done_until_the_owner_looks_and_also_after_down_and_up(crew, tmp_path):
    def gated(order, name):
        return shlex.join([order, f"run:until [ -e {tmp_path / name} ]; do sleep 0.05; done"])

    crew.up({"ann": fake()})
    assert not crew.reaches("ann", activity="idle")["done"]
    crew.order("ann", f"answers {'x' * 3000}")
    crew.order("ann", gated("turn", "first"))
    crew.reaches("ann", activity="working", job="Do some work.", done=False)
    (tmp_path / "first").touch()
    row = crew.reaches("ann", done=True, activity="idle", job=None)
    assert len(row["last_message"]) == MAX_QUOTE
    assert turns.last_message(crew.client, "ann") == "x" * 3000
    assert crew.inspection("ann").finished.for_owner

    crew.cli("down")
    crew.cli("up", "--detach")
    crew.reaches("ann", done=True, turn=row["turn"], last_message=row["last_message"])
    turns.mark_seen(crew.client, "ann", row["turn"])
    crew.reaches("ann", done=False, turn=row["turn"])

    crew.order("ann", gated("plan", "second"))
    actions.task(crew.client, "add", text="Mend the\nfence.", to="ann")
    crew.reaches("ann", job="Task 1: Mend the fence.")
    (tmp_path / "second").touch()
    crew.reaches("ann", done=True, last_message="Done.")
    crew.keyboard("ann").resize(100, 30)
    until(lambda: not crew.row("ann")["done"])
