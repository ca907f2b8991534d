"""Training on one machine's processor."""
