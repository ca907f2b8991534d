"""How often replicas are merged: the most used rows after every round, rarer ones ever less."""

import sys
from typing import NamedTuple

TUNED_REPLICAS = 8
LONGEST_CYCLE = 32


class Cadence(NamedTuple):
    fewest_rounds: int
    """In a whole run of `TUNED_REPLICAS` or more."""
    leeway: int
    """Half as many replicas bear rounds that are longer by two to this power."""
    first_rows: int
    growth: int

    def round_ids(self, replicas: int, run_ids: int) -> int:
        """The length of a round, over all replicas."""
        tuned, replicas = run_ids // self.fewest_rounds, min(max(replicas, 2), TUNED_REPLICAS)
        return int(tuned * TUNED_REPLICAS**self.leeway // replicas**self.leeway)

    def rows(self, round_number: int) -> int:
        """Every second round takes more rows, every fourth more again, and so on."""
        if round_number % LONGEST_CYCLE == 0:
            return sys.maxsize
        doublings = (round_number & -round_number).bit_length() - 1
        return int(self.first_rows * self.growth**doublings)

    def cycle(self, rows: int) -> int:
        """The rounds from one merge of so many rows to the next."""
        rounds = 1
        while self.rows(rounds) < rows:
            rounds *= 2
        return rounds


# Threads merge cheaply, so their rounds cost next to no quality.
BETWEEN_THREADS = Cadence(fewest_rounds=1024, leeway=1, first_rows=1024, growth=8)
# Every round between machines costs messages, so these give up a fraction of a point.
BETWEEN_MACHINES = Cadence(fewest_rounds=1280, leeway=2, first_rows=128, growth=4)
