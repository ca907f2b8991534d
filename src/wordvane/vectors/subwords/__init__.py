"""Vectors for unknown words, composed from the vectors of their character n-grams."""
