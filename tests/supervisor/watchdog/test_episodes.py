"""One card for each episode."""

from inview.supervisor.storage.card_store import EPISODE_GAP, CardContent, CardStore


def test_a_card_is_one_per_episode_across_restarts(tmp_path):
    def reconcile(is_wanted, now, has_spoken=True):
        cards = CardStore(str(tmp_path / "sight.db"))
        wanted = {("out_of_sight", "kelly"): CardContent("kelly", "Gone.", "watchdog")} if is_wanted else {}
        cards.reconcile(wanted, lambda _: has_spoken, now)
        cards.save()
        return [card.id for card in cards.all_open()]

    assert [reconcile(True, 0), reconcile(False, 1, has_spoken=False), reconcile(False, 2)] == [[1], [1], []]
    assert [reconcile(True, EPISODE_GAP), reconcile(False, 1000), reconcile(True, 1000 + EPISODE_GAP)] == [[1], [], [2]]
