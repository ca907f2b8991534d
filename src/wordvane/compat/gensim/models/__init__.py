"""The classes, in modules named as gensim's are."""

from wordvane.compat.gensim.models import callbacks, keyedvectors, phrases, word2vec
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.models.phrases import Phrases
from wordvane.compat.gensim.models.word2vec import Word2Vec

__all__ = [
    "KeyedVectors",
    "Phrases",
    "Word2Vec",
    "callbacks",
    "keyedvectors",
    "phrases",
    "word2vec",
]
