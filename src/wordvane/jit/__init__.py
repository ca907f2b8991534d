"""What every compiled kernel stands on: the decorators, vector lanes and random numbers."""
