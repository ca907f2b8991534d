"""Training in several processes, each with a shard of the corpus and a replica of the network."""
