"""The word2vec network: its parameters, and the architectures and losses that compose."""
