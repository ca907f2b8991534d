"""The interfaces of gensim, word2vec.c and KenLM, over wordvane. See docs/switching.md."""

from wordvane.compat.importing import install

__all__ = ["install"]
