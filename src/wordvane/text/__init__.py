"""Text, read once: sources, tokenizers, the vocabulary and the encoded corpus."""
