"""The keys, vectors and attributes of KeyedVectors, all of which its users may change."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wordvane.compat.errors import BadArgumentError, BadValueError
from wordvane.compat.gensim.renamed import no_attribute
from wordvane.errors import UnknownWordError
from wordvane.storage.arrays import read_only
from wordvane.storage.container import require_intact
from wordvane.storage.keys import KeyTable
from wordvane.text.vocabulary import Vocabulary
from wordvane.vectors.search import Index
from wordvane.vectors.spelling import Explanation
from wordvane.vectors.table import Vectors

KEY_TYPES = (str, int, np.integer)


class Table:
    """An integer means a position only where no key is an integer."""

    _vocabulary: Vocabulary | None = None
    _is_read_only = False
    _lengths: np.ndarray | None = None  # measured once lookups since the last change repay it
    _lookups = 0
    _integer_keys = (0, 0, False)  # the identity and length of key_to_index, and the finding

    def __init__(
        self,
        vector_size: int,
        count: int = 0,
        dtype: DTypeLike = np.float32,
        mapfile_path: None = None,
    ) -> None:
        if mapfile_path is not None:
            raise BadArgumentError("mapfile_path is not supported; save, then load with mmap='r'")
        self.index_to_key: list[Any] = [None] * count
        self.key_to_index: dict[Any, int] = {}
        self.expandos: dict[str, np.ndarray] = {}
        self.vectors_lockf = np.ones(1, np.float32)
        self._hold(Index(np.zeros((count, vector_size), dtype), owned=True))

    @property
    def vectors(self) -> np.ndarray:
        """The matrix, writable. Queries see every change, and are quickest once it is dropped."""
        return self._rows if self._is_read_only else self._edit()

    @vectors.setter
    def vectors(self, matrix: ArrayLike) -> None:
        given = np.asarray(matrix)
        if given.ndim != 2:
            raise BadValueError(f"vectors has the shape {given.shape}; give a row for each key")
        if given.__array_interface__ != self._index.matrix.__array_interface__:  # not `*=`
            given = given if given.dtype.kind == "f" else given.astype(np.float32)
            self._hold(Index(given, owned=given.flags.writeable, watched=True))

    def get_index(self, key: Any, default: int | None = None) -> int:
        row = self.key_to_index.get(key)
        if row is not None:
            return row
        if isinstance(key, int | np.integer) and 0 <= key < len(self) and self._takes_positions():
            return int(key)
        if default is None:
            raise UnknownWordError(Explanation(key, self.key_to_index, self._vocabulary))
        return default

    def __contains__(self, key: Any) -> bool:
        return key in self.key_to_index or (type(key) is not str and self.get_index(key, -1) >= 0)

    has_index_for = __contains__

    def __getitem__(self, key_or_keys: Any) -> np.ndarray:
        if isinstance(key_or_keys, KEY_TYPES):
            return self._rows[self.get_index(key_or_keys)]  # type: ignore[no-any-return]
        return self._rows.take(list(map(self.get_index, key_or_keys)), axis=0)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self.index_to_key)

    def allocate_vecattrs(
        self, attrs: Iterable[str] | None = None, types: Iterable[DTypeLike] | None = None
    ) -> None:
        """Gives some attributes, or all, an entry for each key; a new entry is 0."""
        names = list(self.expandos if attrs is None else attrs)
        for name, kind in zip(names, types or [np.int64] * len(names), strict=True):
            old = self.expandos.get(name, np.zeros(0, kind))[: len(self)]
            dtype = old.dtype if types is None else np.promote_types(old.dtype, kind)
            if len(old) < len(self) or dtype != old.dtype:
                old = np.concatenate([old, np.zeros(len(self) - len(old), dtype)])
            self.expandos[name] = old

    def get_vecattr(self, key: Any, attr: str) -> Any:
        return self.expandos[attr][self.get_index(key)]

    def set_vecattr(self, key: Any, attr: str, val: Any) -> None:
        is_number = isinstance(val, int | float | np.number | np.bool_)
        self.allocate_vecattrs([attr], [type(val) if is_number else object])
        self.expandos[attr][self.get_index(key)] = val

    def __getattr__(self, name: str) -> Any:
        raise no_attribute(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rows"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _integer_keys=Table._integer_keys)
        self._hold(self._index)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # two tables over one matrix would miss each other's changes

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    def _hold(self, index: Index) -> None:
        self._index, self._rows, self._is_read_only = index, read_only(index.matrix), False
        self._lengths, self._lookups = None, 0
        self.vector_size: int = index.matrix.shape[1]

    def _fill(self, keys: Sequence[Any], matrix: np.ndarray) -> None:
        """Takes over a matrix that nobody else holds. A mapped one is copied when it changes."""
        with contextlib.suppress(ValueError):
            matrix.flags.writeable = True
        self.index_to_key = list(keys)
        self.key_to_index = dict(zip(self.index_to_key, range(len(keys)), strict=True))
        self._hold(Index(matrix, owned=matrix.flags.writeable))

    def _edit(self) -> np.ndarray:
        matrix, self._lengths, self._lookups = self._index.matrix, None, 0
        loan = self._index.lend()
        if self._index.matrix is not matrix:
            self._hold(self._index)
        return loan

    def _filled(self, top: int | None = None) -> tuple[list[Any], np.ndarray]:
        """The first keys and their rows, without the places that `count` has only reserved."""
        self._checked_length()
        keys, matrix = self.index_to_key[:top], self._index.matrix[:top]
        if len(self.key_to_index) < len(self):
            rows = [row for row, key in enumerate(keys) if key is not None]
            return [keys[row] for row in rows], matrix[rows]
        return keys, matrix

    def _shared(self) -> Vectors:
        """As wordvane's `Vectors`, for the length of one call."""
        keys, matrix = self._filled()
        require_intact(matrix)
        return Vectors.sharing(KeyTable.from_keys(keys), matrix.astype(np.float32, copy=False))

    def _attributes(self) -> dict[str, np.ndarray]:
        """Those of the keys that `_filled` gives."""
        self.allocate_vecattrs()
        if len(self.key_to_index) == len(self):
            return self.expandos
        is_filled = [key is not None for key in self.index_to_key]
        return {name: column[is_filled] for name, column in self.expandos.items()}

    def _checked_length(self) -> int:
        if len(self) != len(self._rows):
            raise BadValueError(f"there are {len(self):,} keys and {len(self._rows):,} vectors")
        return len(self._rows)

    def _takes_positions(self) -> bool:
        keys = self.key_to_index
        if self._integer_keys[:2] != (id(keys), len(keys)):
            found = any(isinstance(key, int | np.integer) for key in keys)
            self._integer_keys = id(keys), len(keys), found
        return not self._integer_keys[2]
