"""How often replicas are merged: the most used rows after every round, rarer ones ever less."""

from typing import NamedTuple

TUNED_REPLICAS = 8


class Cadence(NamedTuple):
    """Rounds that are as long as `TUNED_REPLICAS` can bear. Fewer replicas bear longer ones."""

    most_ids: float
    """In one round, over all replicas."""
    fewest_rounds: int
    """In the whole run."""
    first_rows: int
    growth: int

    def round_ids(self, replicas: int, run_ids: int) -> int:
        longest = int(min(self.most_ids, run_ids // self.fewest_rounds))
        return longest * max(TUNED_REPLICAS, replicas) // replicas

    def rows(self, round_number: int) -> int:
        """Every second round takes more rows, every fourth more again, and so on."""
        doublings = (round_number & -round_number).bit_length() - 1
        return int(self.first_rows * self.growth**doublings)

    def cycle(self, rows: int) -> int:
        """The rounds from one merge of so many rows to the next."""
        rounds = 1
        while self.rows(rounds) < rows:
            rounds *= 2
        return rounds


# Threads merge cheaply, so their rounds cost next to no quality.
BETWEEN_THREADS = Cadence(most_ids=80_000, fewest_rounds=1024, first_rows=1024, growth=8)
BETWEEN_MACHINES = Cadence(most_ids=float("inf"), fewest_rounds=512, first_rows=1024, growth=4)
