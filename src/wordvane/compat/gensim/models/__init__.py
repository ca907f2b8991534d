"""The classes, in modules named as gensim's are."""

from wordvane.compat.gensim.models import callbacks, fasttext, keyedvectors, phrases, word2vec
from wordvane.compat.gensim.models.fasttext import FastText
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.models.phrases import Phrases
from wordvane.compat.gensim.models.word2vec import Word2Vec

__all__ = [
    "FastText",
    "KeyedVectors",
    "Phrases",
    "Word2Vec",
    "callbacks",
    "fasttext",
    "keyedvectors",
    "phrases",
    "word2vec",
]
