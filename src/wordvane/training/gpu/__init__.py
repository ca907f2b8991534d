"""Training on a GPU. Only `device`, `paths` and `plan` can be imported without the extra."""
