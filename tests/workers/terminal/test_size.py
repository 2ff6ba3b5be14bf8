"""An engine and its emulator must agree on the terminal's size."""

from support.crew import until


def test_an_engine_starts_at_the_size_of_a_viewer_that_came_before_it(crew):
    crew.up({"kelly": {"command": ["sh", "-c", "stty size; exec sleep 600"]}})
    crew.cli("pause", "kelly")
    crew.cli("kill", "kelly")
    crew.reaches("kelly", activity="paused", pid=None)
    crew.keyboard("kelly").resize(90, 25)
    until(lambda: crew.inspection("kelly").screen.count("\n") == 24)
    crew.cli("resume", "kelly")
    assert until(lambda: crew.inspection("kelly").screen.strip()) == "25 90"
