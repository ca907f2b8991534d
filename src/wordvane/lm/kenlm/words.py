"""The words of a KenLM file, which holds the hash of each, and its spelling unless told not to."""

import functools
from typing import Any, NoReturn

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import eight_bytes, peek, poke
from wordvane.lm.arpa.header_comment import tokenizer_for
from wordvane.lm.kenlm.layout import POINTER, Layout
from wordvane.lm.markers import MARKERS
from wordvane.lm.vocabulary import MarkedVocabulary, after_markers, warn_of_escapes
from wordvane.storage.container import read_only
from wordvane.storage.keys import TERMINATOR, KeyTable, encode_key
from wordvane.text.encode.intern import Interner
from wordvane.text.tokenize.tokenizer import Tokenizer

MURMUR_MULTIPLIER, MURMUR_SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
FIRST_SPELLING = b"<unk>\0"
REMEMBERED_WORDS = 1 << 16


def read_words(data: np.ndarray, layout: Layout, name: str) -> tuple[MarkedVocabulary, np.ndarray]:
    """The vocabulary, with the markers first as in every model, and the file's id for each word.

    KenLM takes a sentence marker that the file lacks for `<unk>`.
    """
    if not layout.hashes.all():
        raise ValueError("its table of words has gaps")
    marker_hashes = _hashes_of(KeyTable.from_keys(MARKERS))
    ids = _reachable_ids(data, layout)
    hashes = layout.hashes[ids - 1]
    markers = [ids[hashes == each].sum() for each in marker_hashes]
    is_word = ~np.isin(hashes, marker_hashes)
    file_ids = read_only(np.concatenate([markers, ids[is_word]]).astype(np.int32))
    if layout.spellings is None:
        unspelt = UnspeltWords(np.concatenate([marker_hashes, hashes[is_word]]), name)
        return UnspeltVocabulary(unspelt, Tokenizer()), file_ids
    spelt = _spellings(layout.spellings, layout.hashes)
    words = after_markers(spelt.take(ids[is_word] - 1))
    warn_of_escapes(name, words)
    return MarkedVocabulary(words, tokenizer_for(b"", words)), file_ids


def _reachable_ids(data: np.ndarray, layout: Layout) -> np.ndarray:
    """Of a word that the ARPA file listed twice, only one id is used.

    A probing file uses the first. A trie uses either, and its bigrams show which.
    """
    hashes, ordered = layout.hashes, np.sort(layout.hashes)
    ids = np.arange(1, len(hashes) + 1)
    if (ordered[1:] != ordered[:-1]).all():
        return ids
    if layout.structure == "trie":
        start = layout.levels.item(0, POINTER) // 8
        pointers = np.frombuffer(data, np.int64, 2 * len(hashes) + 3, start)[2::2]
        ids = ids[np.argsort(np.diff(pointers) == 0, kind="stable")]
    return np.sort(ids[np.unique(hashes[ids - 1], return_index=True)[1]])


def _spellings(text: np.ndarray, hashes: np.ndarray) -> KeyTable:
    """The words after `<unk>`. Bytes that are not UTF-8 are spelt as escapes, such as `\\xe9`."""
    if text[: len(FIRST_SPELLING)].tobytes() != FIRST_SPELLING:
        raise ValueError("its words are not where they should be")
    *spelt, _ = text[len(FIRST_SPELLING) :].tobytes().split(b"\0", len(hashes))
    if len(spelt) < len(hashes):
        raise ValueError(f"it spells {len(spelt) + 1:,} of its {len(hashes) + 1:,} words")
    joined = b"\0".join([*spelt, b""])
    if not np.array_equal(_hashes_of(_table(joined)), hashes):
        raise ValueError("its words do not match their hashes")
    if (escaped := joined.decode(errors="backslashreplace").encode()) == joined:
        return _table(joined)
    taken, distinct = set(spelt), escaped.split(b"\0")[:-1]
    for at, word in enumerate(distinct):
        if word != spelt[at]:
            while distinct[at] in taken:  # text from the web can hold the escape itself
                distinct[at] += b"\\"
            taken.add(distinct[at])
    return KeyTable.from_encoded(distinct)


def _table(terminated: bytes) -> KeyTable:
    offsets = np.flatnonzero(np.frombuffer(b"\0" + terminated, np.uint8) == 0)
    return KeyTable(np.frombuffer(terminated.replace(b"\0", TERMINATOR), np.uint8), offsets)


class HashedIndex(Interner):
    """Finds tokens by their hashes."""

    def __init__(self, hashes: np.ndarray) -> None:
        super().__init__(len(hashes))
        self._ids_of_hashes(hashes, add=True)

    def ids_of_spans(
        self, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, *, add: bool = False
    ) -> np.ndarray:
        return self._ids_of_hashes(_hashes(data, starts, ends), add=False)

    def _ids_of_hashes(self, hashes: np.ndarray, add: bool) -> np.ndarray:
        bounds = np.arange(0, hashes.nbytes + 1, hashes.itemsize)
        return super().ids_of_spans(hashes.view(np.uint8), bounds[:-1], bounds[1:], add=add)


class UnspeltWords(KeyTable):
    """Words that can be looked up, but not listed. It serves as its own `key_to_id`."""

    is_spelt = has_stored_index = has_integers = False

    def __init__(self, hashes: np.ndarray, name: str) -> None:
        self.hashed_index, self._name = HashedIndex(hashes), name
        self._id_of = functools.lru_cache(REMEMBERED_WORDS)(self._look_up)

    def find(self, key: object) -> int:
        return self._id_of(key) if isinstance(key, str) else -1

    def get(self, key: object, default: int | None = None) -> int | None:
        return found if (found := self.find(key)) >= 0 else default

    @property
    def key_to_id(self) -> Any:
        return self

    def __len__(self) -> int:
        return len(self.hashed_index)

    def __repr__(self) -> str:
        return f"KeyTable({len(self):,} keys, not spelt)"

    def _refuse(self, *_: Any) -> NoReturn:
        raise WordvaneError(
            f"{self._name} was built without the spellings of its words, so it can only score "
            "text; use its ARPA file, or run build_binary without -v"
        )

    data = offsets = keys = property(_refuse)
    keys_at = __getitem__ = _refuse  # type: ignore[assignment]

    def _look_up(self, word: str) -> int:
        spelt = np.frombuffer(encode_key(word), np.uint8)
        return self.hashed_index.ids_of_spans(spelt, np.array([0]), np.array([len(spelt)])).item()  # type: ignore[no-any-return]


class UnspeltVocabulary(MarkedVocabulary):
    words: UnspeltWords

    @property
    def index(self) -> Interner:
        return self.words.hashed_index


def _hashes_of(words: KeyTable) -> np.ndarray:
    return _hashes(words.data, words.offsets[:-1], words.offsets[1:] - 1)


def _hashes(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(starts), np.uint64)
    hash_spans(read_only(data), read_only(starts), read_only(ends), hashes)
    return hashes


@inline
def _mixed(bits: Any) -> Any:
    return bits ^ bits >> MURMUR_SHIFT


@kernel
def hash_spans(data: Any, starts: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    """MurmurHash64A, with a seed of 0."""
    for each in range(len(hashes)):
        at, end = np.int64(peek(starts, each)), peek(ends, each)
        state = np.uint64(end - at) * MURMUR_MULTIPLIER
        while at + 8 <= end:
            block = _mixed(np.uint64(eight_bytes(data, at)) * MURMUR_MULTIPLIER)
            state, at = (state ^ block * MURMUR_MULTIPLIER) * MURMUR_MULTIPLIER, at + 8
        if at < end:
            tail = 0
            if at + 8 <= len(data):
                tail = eight_bytes(data, at) & ~(-1 << 8 * (end - at))
            else:
                for byte in range(end - 1, at - 1, -1):
                    tail = tail << 8 | peek(data, byte)
            state = (state ^ np.uint64(tail)) * MURMUR_MULTIPLIER
        poke(hashes, each, _mixed(_mixed(state) * MURMUR_MULTIPLIER))
