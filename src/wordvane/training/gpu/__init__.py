"""Training on a GPU. `draws`, `tiles` and `stepper` need the extra to be imported."""
