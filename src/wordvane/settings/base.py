"""How a frozen dataclass of options is declared, validated and stored."""

import dataclasses
import difflib
import functools
import math
import numbers
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeVar

from wordvane.errors import WordvaneError
from wordvane.machine import usable_cores
from wordvane.settings.gensim_names import gensim_advice

ALL_CORES = -1
MAX_THREADS = 4096

Class = TypeVar("Class")
Part = TypeVar("Part", bound="Validated")


def option(
    default: Any,
    *,
    least: float | None = None,
    most: float | None = None,
    positive: bool = False,
    also: Any = (),
) -> Any:
    """A field with a valid range, or with types that Python may `also` pass for it."""
    limits = {"least": least, "most": most, "positive": positive}
    return dataclasses.field(default=default, metadata={"limits": limits, "also": also})


@typing.dataclass_transform(frozen_default=True, kw_only_default=True)
def settings_class(cls: type[Class]) -> type[Class]:
    """A frozen dataclass. Compiling `==` and `repr` for each one would slow every start."""
    return dataclasses.dataclass(cls, frozen=True, kw_only=True, eq=False, repr=False)


@settings_class
class Validated:
    """Checks each number, flag and choice against its annotation and its range."""

    _ADVICE: ClassVar[Mapping[str, str]] = {}
    """The error for each option that belongs to another function."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is field.default or isinstance(value, field.metadata.get("also", ())):
                continue
            value = _typed(field.name, value, _hints(type(self))[field.name])
            if field.metadata and isinstance(value, int | float):
                _check_range(field.name, value, **field.metadata["limits"])
            object.__setattr__(self, field.name, value)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self.as_options() == other.as_options()

    def __hash__(self) -> int:
        return hash(tuple(self.as_options().values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.as_options().items())
        return f"{type(self).__name__}({fields})"

    @classmethod
    def check_names(cls, given: Iterable[str], *, besides: Iterable[str] = ()) -> None:
        """Refuses, with a suggestion, a name that is neither a field nor one of `besides`."""
        names = [*(field.name for field in dataclasses.fields(cls)), *besides]
        for name in given:
            if name in names:
                continue
            if name in cls._ADVICE:
                raise WordvaneError(cls._ADVICE[name])
            near = difflib.get_close_matches(name, names, n=1)
            guess = f"did you mean {near[0]}?" if near else f"the options are {', '.join(names)}"
            raise WordvaneError(f"there is no option {name}; {gensim_advice(name, names) or guess}")

    def refuse_given(self, names: Iterable[str], reason: str) -> None:
        """Fails if any of some options, which the job would ignore, is not at its default."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        for name in names:
            if getattr(self, name) != defaults[name]:
                raise WordvaneError(f"{name} {reason}")

    def part(self, base: type[Part]) -> Part:
        """Only the fields of one base class."""
        return base(**{field.name: getattr(self, field.name) for field in dataclasses.fields(base)})

    def as_options(self) -> dict[str, Any]:
        """The keyword arguments that give these settings."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def as_json(self) -> dict[str, Any]:
        """The settings that are plain values. Word lists and the like are stored elsewhere."""
        plain = int | float | str | None
        return {key: value for key, value in self.as_options().items() if isinstance(value, plain)}


@settings_class
class Options(Validated):
    """The settings of any job that runs on threads."""

    threads: int = option(ALL_CORES, most=MAX_THREADS)
    """Threads to use; -1 is every core that this process may use."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threads == ALL_CORES:
            object.__setattr__(self, "threads", usable_cores())
        if self.threads < 1:
            raise WordvaneError(f"threads is {self.threads}; give 1 or more, or -1 for all cores")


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
