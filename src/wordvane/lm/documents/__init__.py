"""Scoring the documents of a data set, and keeping the best."""
