import subprocess
import sys
import textwrap

import pytest

# Hides the real ones, if they are installed, from imports and from importlib.metadata.
WITHOUT_PEERS = """
import importlib.machinery, importlib.util, sys
class Hiding(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in ("gensim", "kenlm") else super().find_spec(name, *rest)
    @classmethod
    def find_distributions(cls, *context):
        found = super().find_distributions(*context)
        return (each for each in found if each.name not in ("gensim", "kenlm"))
sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = Hiding
assert importlib.util.find_spec("gensim") is None
"""
PROGRAM = """
import importlib.metadata, importlib.util, pickle, sys
import wordvane

wordvane.compat.install()
wordvane.compat.install()
assert importlib.util.find_spec("kenlm").name == "kenlm"
assert importlib.util.find_spec("gensim").submodule_search_locations
assert "numpy" not in sys.modules

import gensim.models.word2vec, kenlm
import gensim.models.phrases as phrases
from gensim import matutils
from gensim.models.keyedvectors import KeyedVectors
from gensim.scripts.glove2word2vec import glove2word2vec
from gensim.utils import simple_preprocess
import wordvane.compat.gensim as adapter

assert gensim is adapter and kenlm is wordvane.compat.kenlm
assert KeyedVectors is adapter.KeyedVectors and phrases.Phrases is adapter.Phrases
assert gensim.models.word2vec.Word2Vec is adapter.Word2Vec
assert gensim.models.word2vec.FAST_VERSION > -1
assert adapter.models.__name__ == adapter.models.__spec__.name == "wordvane.compat.gensim.models"
assert type(pickle.loads(pickle.dumps(KeyedVectors(3)))) is KeyedVectors
assert gensim.__version__ == importlib.metadata.version("gensim") == "4.4.0"
assert importlib.metadata.version("kenlm") == "0.3.0"
assert importlib.util.find_spec("gensim.models.phrases")
assert importlib.util.find_spec("gensim.corpora") is None
"""


def run(program):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("prelude", ["", WITHOUT_PEERS], ids=["as installed", "without the peers"])
def test_the_peers_names_give_the_adapters(prelude):
    assert run(prelude + PROGRAM) == ""


def test_a_peer_that_was_already_imported_is_replaced_with_a_warning():
    pytest.importorskip("kenlm")
    printed = run("""
        import kenlm as real, wordvane.compat
        wordvane.compat.install()
        import kenlm
        assert kenlm is wordvane.compat.kenlm and kenlm is not real
    """)
    assert "kenlm was imported before" in printed
