"""How good vectors are, and how two sets of them differ."""
