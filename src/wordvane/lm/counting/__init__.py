"""Estimating a model from counts: sort the n-grams, adjust their counts, interpolate."""
