"""Mail from `send --now` and `send --wait`."""

from inview.supervisor.bus import messages as m


def send(router, text, **fields):
    return router.dispatcher.accept("owner", m.Send(text, "kelly", text, **fields))


def claim(router, *skip, **fields):
    claim = m.Claim(router.dispatcher.rows["kelly"].run, skip, **fields)
    return [letter.text for letter in router.dispatcher.claim("kelly", claim).letters]


def test_urgent_mail_overtakes_only_when_it_is_claimed_apart_and_never_passes_a_hold(router):
    send(router, "Do it.")
    assert send(router, "But gently.", urgent=True).urgent
    assert claim(router, only_urgent=True) == ["But gently."]
    assert claim(router) == ["Do it.", "But gently."]
    router.set("kelly", "paused")
    assert router.dispatcher.take_offers(repeat_all=True)["kelly"] == m.Waiting(())
    assert not claim(router, only_urgent=True)


def test_mail_that_is_to_be_alone_splits_a_batch(router):
    for number in range(1, 6):
        send(router, str(number), alone=number == 3)
    assert [claim(router), claim(router, 1, 2), claim(router, 1, 2, 3)] == [["1", "2"], ["3"], ["4", "5"]]
