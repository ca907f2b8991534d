"""Back-off models: the table of n-grams, and building, pruning and merging it."""
