"""How a frozen dataclass of options is declared, validated and stored."""

import dataclasses
import difflib
import functools
import math
import numbers
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self

from wordvane.errors import WordvaneError
from wordvane.machine import usable_cores

ALL_CORES = -1
MAX_THREADS = 4096


def option(
    default: Any, *, least: float | None = None, most: float | None = None, positive: bool = False
) -> Any:
    """A field with a valid range."""
    return dataclasses.field(
        default=default, metadata={"least": least, "most": most, "positive": positive}
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Checks each number, flag and choice against its annotation and its range."""

    threads: int = option(ALL_CORES, most=MAX_THREADS)
    """Threads to use; -1 is every core that this process may use."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _typed(field.name, getattr(self, field.name), _hints(type(self))[field.name])
            if field.metadata and isinstance(value, int | float):
                _check_range(field.name, value, **field.metadata)
            object.__setattr__(self, field.name, value)
        if self.threads == ALL_CORES:
            object.__setattr__(self, "threads", usable_cores())
        if self.threads < 1:
            raise WordvaneError(f"threads is {self.threads}; give 1 or more, or -1 for all cores")

    @classmethod
    def from_options(cls, options: Mapping[str, Any], *, besides: Iterable[str] = ()) -> Self:
        """Like the constructor, but a misspelt name gets a suggestion.

        `besides` names the options that the caller has already taken out.
        """
        names = [*(field.name for field in dataclasses.fields(cls)), *besides]
        for name in options.keys() - names:
            near = difflib.get_close_matches(name, names, n=1)
            advice = f"did you mean {near[0]}?" if near else f"the options are {', '.join(names)}"
            raise WordvaneError(f"there is no option {name}; {advice}")
        return cls(**options)

    def as_options(self) -> dict[str, Any]:
        """The keyword arguments that give these settings."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def as_json(self) -> dict[str, Any]:
        """The settings that are plain values; the rest are stored with what they shaped."""
        plain = int | float | str | None
        return {key: value for key, value in self.as_options().items() if isinstance(value, plain)}


_hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)
_KINDS = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a finite number"),
    str: (str, "text"),
}


def _typed(name: str, value: Any, hint: Any) -> Any:
    """The value as a plain Python one. Annotations beyond scalars are for subclasses to check."""
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    expected: list[str] = []
    for kind in typing.get_args(hint) if is_union else (hint,):
        if kind is types.NoneType:
            if value is None:
                return None
        elif typing.get_origin(kind) is Literal:
            if isinstance(value, str) and value in typing.get_args(kind):
                return value
            expected += typing.get_args(kind)
        elif kind in _KINDS:
            family, description = _KINDS[kind]
            fits = isinstance(value, family) and isinstance(value, bool) == (kind is bool)
            if fits and (kind is not float or math.isfinite(value)):
                return kind(value)
            expected.append(description)
        else:
            return value
    raise WordvaneError(f"{name} is {value!r}; it must be {' or '.join(expected)}")


def _check_range(
    name: str, value: float, least: float | None, most: float | None, positive: bool
) -> None:
    if positive and value <= 0:
        raise WordvaneError(f"{name} is {value}; it must be above 0")
    if least is not None and value < least:
        raise WordvaneError(f"{name} is {value}; it must be at least {least:,}")
    if most is not None and value > most:
        raise WordvaneError(f"{name} is {value}; it must be at most {most:,}")
