"""Every real engine: an end that the owner asks for is no failure."""

from support.crew import throughout


def test_the_owners_own_exit_leaves_the_agent_stopped_with_no_card(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn()
    kelly.write_line("/exit")
    kelly.press(b"\r")
    kelly.reaches(sight="stopped")
    throughout(2, lambda: kelly.row["sight"] == "stopped")
    assert not crew.cards()
