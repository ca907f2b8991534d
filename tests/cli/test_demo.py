import re

from wordvane.cli.demo import SENTENCES


def test_the_demo_shows_sensible_neighbours_a_prediction_and_a_ranking(command):
    status, out, _ = command("demo")
    assert status == 0
    assert re.search(r"(?m)^  socket .*\b(connection|transport|sockets|server|client|ssl)\b", out)
    assert re.search(r"(?m)^  integer .*\b(int|float|integers|number)\b", out)
    assert re.search(r"probabilities\n.*\b(exception|error)\b", out)
    assert out.index(SENTENCES[0]) < min(map(out.index, SENTENCES[1:]))
