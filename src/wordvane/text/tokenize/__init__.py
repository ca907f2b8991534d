"""The only place that decides how text is split into tokens."""
