"""The networks: architectures and losses that compose, and the tile that they share."""
