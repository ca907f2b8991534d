"""`save` and `load`. The format is `.wv`, with gensim's extra attributes in their own part."""

import abc
import contextlib
import copy
import dataclasses
import logging
import os
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np

from wordvane.compat.errors import (
    BadArgumentError,
    BadValueError,
    NoSuchAttributeError,
    raised_as,
)
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import (
    Record,
    interpreting,
    is_container,
    read_record,
    write_record,
)
from wordvane.storage.files import Location
from wordvane.storage.formats import GENSIM, format_of
from wordvane.storage.reader import open_input
from wordvane.storage.writer import open_output

PART = "gensim"

log = logging.getLogger(__name__)


class SaveLoad(abc.ABC):
    @abc.abstractmethod
    def _to_record(self) -> Record:
        """The object as a record. `save` drops the attributes that a file cannot hold."""

    @classmethod
    @abc.abstractmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        """None if the record holds something else. `mapped` arrays must stay read-only."""

    def save(
        self,
        fname_or_handle: Any,
        separately: Collection[str] | None = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Collection[str] = frozenset(),
        pickle_protocol: int = 4,
    ) -> None:
        """Writes a single file, which can be memory-mapped. The layout options are ignored."""
        if ignore:
            raise BadArgumentError("ignore is not supported; to keep less, save model.wv alone")
        with raised_as(BadValueError):
            record = _storable(self._to_record())
            is_name = isinstance(fname_or_handle, str | os.PathLike)
            opener: Any = open_output if is_name else contextlib.nullcontext
            with opener(fname_or_handle) as file:
                write_record(file, record)

    @classmethod
    def load(cls, fname: Location, mmap: str | None = None) -> Self:
        """Reads what `save` wrote, here or in gensim. `mmap` maps it; "r" makes it read-only."""
        if mmap not in (None, "r", "c"):
            raise BadValueError(f"mmap is {mmap!r}; a saved file never changes, so give 'r' or 'c'")
        with raised_as(BadValueError):
            if isinstance(stored := _read(fname, mmap), cls):
                return stored
            with interpreting(fname):
                record = stored if isinstance(stored, Record) else stored._to_record()
                loaded = cls._from_record(record, mmap == "r")
        if loaded is None:
            if (extras := record.parts.get(PART)) is None:
                held, opener = f"wordvane {record.kind}", "wordvane.load"
            else:
                held, opener = extras.kind, f"{extras.kind}.load"
            raise NoSuchAttributeError(
                f"{fname} holds a {held}, not a {cls.__name__}; use {opener}"
            )
        return loaded


def with_extras(record: Record, extras: Record) -> Record:
    return dataclasses.replace(record, parts=record.parts | {PART: extras})


def extras_of(record: Record, kind: str) -> Record | None:
    extras = record.parts.get(PART)
    return extras if extras is not None and extras.kind == kind else None


def _storable(record: Record, is_extras: bool = False) -> Record:
    """The record without the attributes that JSON cannot hold. Each of those gets a warning."""
    values = _json_values(record.values) if is_extras else record.values
    parts = {
        name: _storable(part, is_extras or name == PART) for name, part in record.parts.items()
    }
    return dataclasses.replace(record, values=values, parts=parts)


def _json_values(values: Mapping[str, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in values.items():
        try:
            kept[name] = _as_json(value)
        except (TypeError, RecursionError):
            log.warning(f"{name} is not saved, since a wordvane file holds no Python objects.")
    return kept


def _as_json(value: Any) -> Any:
    """Refuses a dictionary with keys that are not text, since JSON would change them."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, str | int | float | None):
        raise TypeError(type(value))
    return plain


def _read(fname: Location, mmap: str | None) -> Record | SaveLoad:
    with open_input(fname, format_of) as file:
        if is_container(file.head):
            record = read_record(file, LoadSettings())
            return record if mmap else copy.deepcopy(record)
        if format_of(file) is GENSIM:
            from wordvane.compat.gensim.pickles.models import read_pickle

            return read_pickle(file, mapped=bool(mmap))
    raise BadValueError(
        f"{fname} was not written by save; for vectors, use KeyedVectors.load_word2vec_format"
    )
