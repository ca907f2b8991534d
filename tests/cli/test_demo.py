import re

from wordvane.cli.demo import SENTENCES


def test_the_demo_shows_sensible_neighbours_a_prediction_and_a_ranking(command):
    status, out, _ = command("demo")
    assert status == 0
    # Threads reorder the neighbours from run to run, so any of the related words will do.
    assert re.search(r"(?m)^  socket .*\b(listening|connect|tcp|datagram|af_inet|sock)", out)
    assert re.search(r"(?m)^  integer .*\b(nonnegative|positive|int|float|number)", out)
    assert re.search(r"probabilities\n.*\b(exception|error)\b", out)
    assert out.index(SENTENCES[0]) < min(map(out.index, SENTENCES[1:]))
