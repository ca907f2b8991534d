"""gensim 4's word2vec interface. `from wordvane.compat import gensim` replaces `import gensim`."""

from wordvane.compat.gensim import matutils, models, utils
from wordvane.compat.gensim.models import FastText, KeyedVectors, Phrases, Word2Vec
from wordvane.compat.gensim.models.callbacks import CallbackAny2Vec
from wordvane.compat.gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, FrozenPhrases, Phraser
from wordvane.compat.gensim.sentences import LineSentence, PathLineSentences, Text8Corpus
from wordvane.compat.gensim.utils import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP
from wordvane.compat.importing import VERSIONS

__version__ = VERSIONS["gensim"]
__all__ = [
    "ENGLISH_CONNECTOR_WORDS",
    "RULE_DEFAULT",
    "RULE_DISCARD",
    "RULE_KEEP",
    "CallbackAny2Vec",
    "FastText",
    "FrozenPhrases",
    "KeyedVectors",
    "LineSentence",
    "PathLineSentences",
    "Phraser",
    "Phrases",
    "Text8Corpus",
    "Word2Vec",
    "matutils",
    "models",
    "utils",
]
