"""The one training loop, its steppers, and how their changes are merged."""
