"""Neural n-gram language models."""
