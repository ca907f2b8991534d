"""Data-parallel training: each worker has a shard of the corpus and a replica of the network."""
