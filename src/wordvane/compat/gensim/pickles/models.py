"""The adapter's objects, made from the attributes that gensim 0.12 to 4 pickled."""

import contextlib
import gc
import logging
import mmap
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wordvane.compat.errors import NoSuchAttributeError
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.models.phrases import SCORERS, FrozenPhrases, Phrases
from wordvane.compat.gensim.models.word2vec import OUTPUTS, Word2Vec
from wordvane.compat.gensim.pickles.parsing import (
    Instance,
    Name,
    RefusedError,
    Values,
    expect,
    parse,
)
from wordvane.compat.gensim.pickles.side_files import read_side_file
from wordvane.compat.gensim.saving import SaveLoad
from wordvane.errors import WordvaneError
from wordvane.network.parameters import Parameters, is_tree
from wordvane.parallel import spans
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import Record, interpreting
from wordvane.storage.keys import KeyTable
from wordvane.storage.reader import Input
from wordvane.text.privacy import NO_RARE_WORDS
from wordvane.text.vocabulary import Vocabulary
from wordvane.vectors.formats.fasttext import BLOCK_WORDS, average_with_ngrams, worth_compiling
from wordvane.vectors.lookup import require_finite
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords
from wordvane.vectors.table import Vectors

CLASS = re.compile(r"gensim\.models\.[\w.]+\.(\w+)")
FIRST_CLASS = re.compile(rb"(?s).{3,13}gensim\.[\w.]+(?:\n|\x94\x8c.)(\w+)")
OLD_NAMES = {
    "syn0": "vectors",
    "syn0_lockf": "vectors_lockf",
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "iter": "epochs",
    "common_terms": "connector_words",
}
# Never looked at: a user's functions, caches, logs, and what only served gensim's own training.
SKIPPED_ATTRIBUTES = re.compile(
    r"_.*|load\w*|callbacks|hashfxn|random|lifecycle_events|raw_vocab|cum_table|neg_labels|norms"
    r"|\w*norm|next_index|mapfile_path|vector_size|layer1_size|null_word|effective_min_count"
    r"|min_alpha_yet_reached|model_trimmed_post_training|min_reduce"
)
OPTIONS = """alpha min_alpha window shrink_windows min_count max_vocab_size max_final_vocab sample
    seed workers sg hs negative ns_exponent cbow_mean epochs
    sorted_vocab batch_words compute_loss"""
SCORER_NAMES = {
    "gensim.models.phrases.original_scorer": "default",
    "gensim.models.phrases.npmi_scorer": "npmi",
}
MAX_COUNT = 1 << 62

log = logging.getLogger(__name__)


def read_record(file: Input, _: LoadSettings) -> Record:
    """Converts gensim's file to a record, so that it opens wherever a `.wv` file does."""
    loaded = read_pickle(file, mapped=True)
    with interpreting(file.name), _reporting_errors(file.name):
        if isinstance(loaded, Word2Vec) and loaded._vocabulary is None:
            return loaded.wv._to_record()
        return loaded if isinstance(loaded, Record) else loaded._to_record()


def read_pickle(file: Input, mapped: bool) -> SaveLoad | Record:
    """With `mapped`, the `.npy` side files are memory-mapped instead of read."""
    with interpreting(file.name), _reporting_errors(file.name), _gc_disabled():
        if (named := FIRST_CLASS.match(file.head)) and named[1].decode() not in READERS:
            raise NoSuchAttributeError(
                f"{file.name} holds gensim's {named[1].decode()}; of its classes, wordvane opens "
                "Word2Vec, KeyedVectors, FastText and Phrases"
            )
        with (
            file.random_access() as local,
            mmap.mmap(local.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            value, values = parse(data)
        saved = _Attributes(value, values, file.name, mapped)
        return READERS[saved.kind](saved)


@contextlib.contextmanager
def _reporting_errors(name: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except RefusedError as error:
        raise WordvaneError(
            f"{name}: this pickle holds {error}, which is not part of a gensim word model, so it "
            "is not opened; nothing in it was run"
        ) from None
    except ArithmeticError as error:
        raise ValueError(error) from error
    except WordvaneError as error:
        if name not in str(error):
            error.args = (f"{name}: {error}",)
        raise


@contextlib.contextmanager
def _gc_disabled() -> Iterator[None]:
    """The collector would walk the millions of new containers again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Attributes:
    """The attributes of one pickled object, under gensim 4's names. Reading one removes it."""

    def __init__(self, value: Any, values: Values, name: str, mapped: bool, prefix: str = ""):
        if not isinstance(value, Instance) or not (found := CLASS.fullmatch(value.path)):
            raise RefusedError(repr(getattr(value, "path", "plain data")))
        self.kind, self.values, self.name, self.mapped = found[1], values, name, mapped
        state = values.dictionary(value.state)
        self.remaining = {OLD_NAMES.get(expect(key, str), key): each for key, each in state.items()}
        for key in map(values.text, values.sequence(state.get("__numpys", []))):
            if not key.isidentifier():
                raise RefusedError(f"a side file for {key!r:.60}")
            # `pickle.dump` of a model that was once saved lists the array and also holds it.
            self.remaining.setdefault(OLD_NAMES.get(key, key), _SideFile(prefix + key))

    def __contains__(self, key: str) -> bool:
        return self.remaining.get(key) is not None

    def part(self, key: str) -> "_Attributes":
        return _Attributes(self.remaining.pop(key), self.values, self.name, self.mapped, f"{key}.")

    def take(self, key: str, default: Any = None) -> Any:
        if isinstance(value := self.remaining.pop(key, default), _SideFile):
            return read_side_file(self.name, value, self.mapped)
        return self.values.plain(value)

    def number(self, key: str, default: float | None = None) -> Any:
        value = self.take(key, default)
        return value if value is None else expect(value, int | float)

    def matrix(self, key: str, columns: int | None = None) -> np.ndarray:
        matrix: np.ndarray = expect(self.take(key), np.ndarray)
        is_numbers = matrix.ndim == 2 and matrix.dtype.kind in "fiu" and matrix.shape[1]
        if not is_numbers or columns not in (None, matrix.shape[1]):
            raise ValueError(f"{key} has the shape {matrix.shape}, of {matrix.dtype}")
        return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float32)

    def copy_remaining_to(self, model: object) -> None:
        """Copies the unread attributes: statistics, and whatever the user added."""
        for key in [key for key in self.remaining if not SKIPPED_ATTRIBUTES.fullmatch(key)]:
            value = self.take(key)
            if key not in vars(model) and not hasattr(type(model), key):
                vars(model)[key] = value


class _SideFile(str):
    """The name of an attribute whose array gensim saved in a separate file."""


def _keys_and_columns(saved: _Attributes) -> tuple[list[Any], dict[Any, int], dict[str, Any]]:
    """`index_to_key`, with None where a row has no key; `key_to_index`; and unread `expandos`."""
    values = saved.values
    keys = values.keys(values.sequence(saved.remaining.pop("index_to_key")))
    if "key_to_index" in saved:
        rows = values.dictionary(saved.remaining.pop("key_to_index"))
        columns = values.dictionary(saved.remaining.pop("expandos"))
    else:  # before gensim 4, each word has an object
        words = values.dictionary(saved.remaining.pop("vocab"))
        states = {key: values.dictionary(expect(v, Instance).state) for key, v in words.items()}
        rows = {key: state["index"] for key, state in states.items()}
        by_row = [states.get(key, {}) for key in keys]
        names = [name for name in ("count", "code", "point") if by_row and name in by_row[0]]
        columns = {name: [state.get(name) or 0 for state in by_row] for name in names}
    if not {int}.issuperset(map(type, rows.values())):
        raise ValueError("its keys' positions are not integers")
    if list(rows) != keys or list(rows.values()) != list(range(len(keys))):
        named: list[Any] = [None] * len(keys)
        for key, row in rows.items():
            if row < 0 or keys[row] != key:
                raise ValueError("its two lists of keys disagree")
            named[row] = key
        keys = named
    rows.pop(None, None)
    return keys, rows, columns


def _vectors_and_paths(saved: _Attributes, matrix: np.ndarray) -> tuple[KeyedVectors, list[Any]]:
    """The vectors, and each word's branches and nodes in the Huffman tree if there is one."""
    keys, rows, columns = _keys_and_columns(saved)
    if len(keys) != len(matrix):
        raise ValueError(f"it has {len(keys):,} keys and {len(matrix):,} vectors")
    table = KeyedVectors(matrix.shape[1])
    table._set_vectors([], matrix)
    table.index_to_key, table.key_to_index = keys, rows
    paths = [columns.pop(name) for name in ("code", "point") if name in columns]
    columns.pop("sample_int", None)
    for name, stored in columns.items():
        column = saved.values.plain(stored)
        if isinstance(column, list) and not {int, float}.issuperset(map(type, column)):
            raise ValueError("its counts are not numbers")
        if (column := np.asarray(column)).ndim != 1:
            raise ValueError("an attribute of its keys is not a list")
        saved.values.spend(len(keys) * (1 + column.itemsize // 64))
        table.expandos[expect(name, str)] = column
    table.allocate_vecattrs()
    if "vectors_lockf" in saved:
        locks = np.array(expect(saved.take("vectors_lockf"), np.ndarray), np.float32)
        table.vectors_lockf = locks if locks.ndim == 1 and (locks != 1).any() else np.ones(1, "f4")
    return table, paths


def _keyed_vectors(saved: _Attributes) -> KeyedVectors:
    table, _ = _vectors_and_paths(saved, saved.matrix("vectors"))
    saved.copy_remaining_to(table)
    return table


def _word2vec(saved: _Attributes) -> Word2Vec:
    for name in "vocabulary", "trainables":  # gensim 3 keeps some attributes in these
        if name in saved:
            saved.remaining |= saved.part(name).remaining
    vectors = saved.part("wv") if "wv" in saved else saved  # gensim 0.x has no `wv`
    if "vectors_lockf" in saved:
        vectors.remaining["vectors_lockf"] = saved.remaining.pop("vectors_lockf")
    table, paths = _vectors_and_paths(vectors, vectors.matrix("vectors"))
    options: dict[str, Any] = {"vector_size": table.vector_size, "sample": 0}
    options |= {name: saved.number(name) for name in OPTIONS.split() if name in saved}
    # A loop that lowers the rate by hand may have left it at 0 or below.
    rates: dict[str, Any] = {
        key: options.pop(key) for key in options.keys() & {"alpha", "min_alpha"}
    }
    model = Word2Vec(**options)
    vars(model).update(rates, wv=table, comment=saved.take("comment"))
    for name in "corpus_count", "corpus_total_words":
        setattr(model, name, saved.number(name))
    for name in "train_count", "total_train_time", "running_training_loss":
        setattr(model, name, saved.number(name) or 0)
    outputs = {
        loss: saved.matrix(name, table.vector_size).astype(np.float32, copy=False)
        for loss, name in OUTPUTS.items()
        if name in saved
    }
    if len(table) and not _restore_training_state(model, outputs, paths, saved.values):
        log.warning(f"{saved.name} lacks what training needs, so only its vectors can be used.")
    saved.copy_remaining_to(model)
    vectors.copy_remaining_to(table)
    return model


def _restore_training_state(
    model: Word2Vec, outputs: dict[str, np.ndarray], paths: list[Any], values: Values
) -> bool:
    """Gives the model its vocabulary and its output weights, if the file has them all."""
    table, losses = model.wv, model._settings().losses
    if not outputs.keys() >= set(losses) or "count" not in table.expandos:
        return False
    words = len(outputs[losses[-1]])  # any other keys were added by hand
    keys, counts = table.index_to_key[:words], table.expandos["count"][:words].astype(np.float64)
    if not 0 < words == len(keys) == len(outputs[losses[0]]) or None in keys:
        return False
    if not (counts.min() >= 0 and counts.sum() < MAX_COUNT):
        raise ValueError("its counts are out of range")
    arrays = {"input": table._rows} | {loss: outputs[loss] for loss in losses}
    if model.hs:
        if (tree := _tree(paths, words, values)) is None:
            return False
        arrays |= {"tree": tree, "hierarchical": outputs["hierarchical"][: words - 1][::-1]}
    counts, min_count = np.maximum(counts, 1).astype(np.int64), model._settings().min_count or 1
    vocabulary = Vocabulary(KeyTable.from_keys(keys), counts, min_count, NO_RARE_WORDS)
    model._adopt(vocabulary, Parameters.from_arrays(arrays))
    return True


def _tree(paths: list[Any], words: int, values: Values) -> np.ndarray | None:
    """Rebuilds the Huffman tree from the words' paths. gensim numbers the root last, we first."""
    codes, points = [values.sequence(column)[:words] for column in paths] or ([], [])
    if words < 2 or not len(codes) == len(points) == words:
        return None
    if not all(isinstance(each, Instance) for each in codes + points):
        return None
    branches, nodes = ([values.array(each) for each in column] for column in (codes, points))
    lengths = list(map(len, branches))
    branch, node = np.concatenate(branches), np.concatenate(nodes)
    if lengths != list(map(len, nodes)) or not {branch.dtype.kind, node.dtype.kind} <= {"i", "u"}:
        raise ValueError("its Huffman tree is broken")
    node = words - 2 - node.astype(np.int64)
    below = np.roll(node, -1)
    below[np.cumsum(lengths) - 1] = ~np.arange(words)
    tree = np.zeros((words - 1, 2), np.int32)
    tree[node, branch] = below
    if not (is_tree(tree, words) and (tree[node, branch] == below).all()):
        raise ValueError("its Huffman tree is broken")
    return tree


def _fasttext_vectors(saved: _Attributes) -> Record:
    saved = saved.part("wv") if "wv" in saved else saved
    # Before gensim 3.7.1, n-grams had another hash or were renumbered.
    is_usable = saved.take("compatible_hash") is True and not saved.take("hash2index")
    is_composed = "vectors" in saved  # gensim 4 leaves the words' whole vectors out
    table, _ = _vectors_and_paths(
        saved, saved.matrix("vectors" if is_composed else "vectors_vocab")
    )
    own, subwords = table._as_vectors(), None
    if is_usable and (buckets := saved.number("bucket")):
        shortest, longest = (expect(saved.number(name), int) for name in ("min_n", "max_n"))
        ngrams = saved.matrix("vectors_ngrams", own.dim).astype(np.float32, copy=False)
        subwords = Subwords(HashedNgrams(shortest, longest, expect(buckets, int)), ngrams)
    elif not is_usable:
        log.warning(
            f"{saved.name} is from before gensim 3.7.1, whose n-grams are not fastText's, "
            "so only its known words have vectors."
        )
    matrix = own.matrix
    if subwords and not is_composed:
        matrix, words = matrix.copy(), own.words.encoded()
        compiled = worth_compiling(len(words))
        for block in spans(len(words), BLOCK_WORDS):
            average_with_ngrams(subwords, words[block], matrix[block], compiled)
    require_finite(matrix, own.words)
    return Vectors.sharing(own.words, matrix, own.counts, None, None, subwords).to_record()


def _phrases(saved: _Attributes) -> Phrases | FrozenPhrases:
    values, scoring = saved.values, saved.remaining.pop("scoring", "default")
    scoring = SCORER_NAMES.get(scoring.path) if isinstance(scoring, Name) else expect(scoring, str)
    options = {
        "min_count": expect(saved.take("min_count"), int | float),
        "threshold": expect(saved.take("threshold"), int | float),
        "delimiter": values.text(saved.take("delimiter")),
        "scoring": scoring and SCORERS[scoring],
    }
    connectors = frozenset(map(values.text, values.sequence(saved.take("connector_words", []))))
    model: Phrases | FrozenPhrases
    if saved.kind == "Phrases":
        counts = values.dictionary(saved.remaining.pop("vocab"))
        if not {str}.issuperset(map(type, counts)) or not {int}.issuperset(
            map(type, counts.values())
        ):
            raise ValueError("its counts are not those of words")
        if counts and not 0 <= min(counts.values()) <= max(counts.values()) < MAX_COUNT:
            raise ValueError("its counts are out of range")
        for name in "max_vocab_size", "progress_per", "corpus_word_count":
            options[name] = saved.number(name) or 0
        model = Phrases._from_joined_counts(counts, connectors, options)
    else:
        entries, scores = saved.remaining.pop("phrasegrams").entries, {}
        for key, score in zip(entries[::2], entries[1::2], strict=True):
            # Before gensim 4, a key is a tuple of words, and a count may come with the score.
            words = key if isinstance(key, tuple) else [key]
            values.spend(len(words) * (1 + len(options["delimiter"])))
            score = expect(score[1] if isinstance(score, tuple) else score, int | float)
            scores[options["delimiter"].join(map(values.text, words))] = score
        model = FrozenPhrases._from_scores(scores, connectors, options)
    saved.copy_remaining_to(model)
    return model


READERS: dict[str, Callable[[_Attributes], SaveLoad | Record]] = {
    "Word2Vec": _word2vec,
    "KeyedVectors": _keyed_vectors,
    "Word2VecKeyedVectors": _keyed_vectors,
    "EuclideanKeyedVectors": _keyed_vectors,
    "FastText": _fasttext_vectors,
    "FastTextKeyedVectors": _fasttext_vectors,
    "Phrases": _phrases,
    "Phraser": _phrases,
    "FrozenPhrases": _phrases,
}
