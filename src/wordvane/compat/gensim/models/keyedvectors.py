"""KeyedVectors, and the files that it reads and writes."""

import contextlib
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from wordvane.compat.errors import BadValueError, CutOffError, raised_as
from wordvane.compat.gensim.queries import Queries
from wordvane.compat.gensim.rearranging import Rearranging
from wordvane.compat.gensim.saving import Saved, extras_of, plain_values, with_extras
from wordvane.compat.gensim.scoring import Scoring
from wordvane.machine import usable_cores
from wordvane.storage.container import DTYPE_NAMES, Record
from wordvane.storage.files import Location, open_output
from wordvane.storage.keys import KeyTable
from wordvane.vectors.arguments import require_finite
from wordvane.vectors.formats.counts import read_counts, write_counts
from wordvane.vectors.formats.rows import RowCountError
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.saving import word2vec_keys, write_word2vec_rows
from wordvane.vectors.table import Vectors

REAL = np.float32


class KeyedVectors(Queries, Rearranging, Scoring, Saved):
    """A vector for each key. `wordvane.Vectors.from_gensim` makes wordvane's own table of it."""

    @classmethod
    def load_word2vec_format(
        cls,
        fname: Location,
        fvocab: Location | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = REAL,
        no_header: bool = False,
    ) -> Self:
        """The file's content tells its layout, whatever `binary` and `no_header` say."""
        errors = "backslashreplace" if unicode_errors == "strict" else unicode_errors
        with raised_as(BadValueError, {"undecodable": "unicode_errors"}):
            try:
                vectors = load_vectors(
                    fname, limit=limit or None, encoding=encoding, undecodable=errors
                )
            except RowCountError as error:
                raise CutOffError(str(error)) from error
            counts = None if fvocab is None else read_counts(fvocab, encoding, errors)
        loaded = cls._of(vectors, vectors.matrix.astype(datatype, copy=False))
        if counts is not None:
            loaded.expandos["count"] = np.array([counts.get(key, 0) for key in vectors], np.int64)
        return loaded

    def save_word2vec_format(
        self,
        fname: Location,
        fvocab: Location | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Writes the rows by falling `sort_attr`, if the keys have it."""
        if sort_attr not in self.expandos and (fvocab is not None or sort_attr != "count"):
            raise BadValueError(f"the keys have no attribute {sort_attr!r}; see set_vecattr")
        with raised_as(BadValueError):
            vectors = self._shared()
            require_finite(vectors.matrix, vectors.words)
            values = self._attributes().get(sort_attr, np.zeros(len(vectors)))
            if (values[1:] > values[:-1]).any():
                order = len(values) - 1 - np.argsort(values[::-1], kind="stable")[::-1]
                vectors = Vectors.sharing(vectors.words.take(order), vectors.matrix[order])
                values = values[order]
            words = (
                KeyTable.from_keys(f"{prefix}{key}" for key in vectors) if prefix else vectors.words
            )
            keys = word2vec_keys(words, fname)
            with _opened(fname, append) as file:
                if write_header:
                    file.write(
                        b"%d %d\n" % (len(keys) if total_vec is None else total_vec, vectors.dim)
                    )
                write_word2vec_rows(file, keys, vectors.matrix, bool(binary), usable_cores())
            if fvocab is not None:
                with _opened(fvocab, append) as file:
                    write_counts(file, keys, values.tolist())

    def intersect_word2vec_format(
        self,
        fname: Location,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Takes the file's vectors for the keys that are here. A `lockf` of 0 freezes them."""
        given = self.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        if given.vector_size != self.vector_size:
            raise BadValueError(
                f"{fname} has {given.vector_size} dimensions, not {self.vector_size}"
            )
        keys = [key for key in self.key_to_index if key in given.key_to_index]
        rows = list(map(self.get_index, keys))
        self._edit()[rows] = given[keys]
        self.vectors_lockf = self._locks().copy()
        self.vectors_lockf[rows] = lockf

    def _locks(self) -> np.ndarray:
        """`vectors_lockf` for each key. Those added since it was set are free to move."""
        locks = np.asarray(self.vectors_lockf, np.float32).ravel()
        if len(locks) == 1:
            return np.broadcast_to(locks, len(self))
        return np.concatenate([locks, np.ones(max(len(self) - len(locks), 0), np.float32)])

    @classmethod
    def _of(cls, vectors: Vectors, matrix: np.ndarray) -> Self:
        """Where counts are not known, gensim's programs expect ones that fall with the position."""
        table = cls(vectors.dim)
        table._fill(vectors.words, matrix)
        known = vectors.counts
        table.expandos["count"] = np.arange(len(table), 0, -1) if known is None else known.copy()
        return table

    def _to_record(self) -> Record:
        vectors, columns = self._shared(), self._attributes()
        require_finite(vectors.matrix, vectors.words)
        numbers = {name: each for name, each in columns.items() if each.dtype in DTYPE_NAMES}
        others = {name: columns[name].tolist() for name in columns.keys() - numbers}
        arrays = {"vectors_lockf": np.asarray(self.vectors_lockf, np.float32)}
        if self._rows.dtype != REAL:
            arrays["vectors"] = self._filled()[1]
        attributes = {"attributes": Record("attributes", plain_values(others), numbers)}
        added = vars(self).keys() - vars(KeyedVectors(1))
        values = plain_values({name: vars(self)[name] for name in sorted(added) if name[0] != "_"})
        return with_extras(vectors.to_record(), Record("KeyedVectors", values, arrays, attributes))

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        stored = record if record.kind == "vectors" else record.parts.get("vectors")
        if stored is None:
            return None
        vectors, extras = Vectors.from_record(stored), extras_of(stored, "KeyedVectors")
        table = cls._of(vectors, (extras.arrays if extras else {}).get("vectors", vectors.matrix))
        table._is_read_only = mapped
        if extras:
            vars(table).update(extras.values)
            attributes = extras.parts["attributes"]
            table.vectors_lockf = extras.arrays["vectors_lockf"].copy()
            table.expandos = {name: column.copy() for name, column in attributes.arrays.items()}
            for name, values in attributes.values.items():
                table.expandos[name] = np.fromiter(values, object, len(table))
        return table


Word2VecKeyedVectors = KeyedVectors


def _opened(fname: Location, append: bool) -> contextlib.AbstractContextManager[Any]:
    if not append:
        return open_output(fname)
    import smart_open

    return smart_open.open(fname, "ab")  # type: ignore[no-any-return]
