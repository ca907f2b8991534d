"""From a query string to the arguments of a question, within limits."""

import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from wordvane.errors import WordvaneError

MAX_K = 1000
MAX_TEXT = 1000
MAX_VALUES = 100
WHOLE_NUMBER = re.compile(r"[0-9]{1,12}")


def read_arguments(
    question: Callable[..., Any], pairs: Iterable[tuple[str, str]]
) -> dict[str, Any]:
    """The question's signature says which parameters are needed, numbers, or repeatable."""
    parameters, arguments = _parameters(question), dict[str, Any]()
    for name, text in pairs:
        if name not in parameters:
            known = ", ".join(["model", *parameters])
            raise WordvaneError(f"there is no parameter {name!r:.40}; there are {known}")
        if len(text) > MAX_TEXT:
            raise WordvaneError(f"{name} has {len(text):,} characters; give up to {MAX_TEXT:,}")
        kind = parameters[name].annotation
        if typing.get_origin(kind) is Sequence:
            arguments[name] = (*arguments.get(name, ()), text)
            if len(arguments[name]) > MAX_VALUES:
                raise WordvaneError(f"{name} is given more than {MAX_VALUES} times")
        elif name in arguments:
            raise WordvaneError(f"{name} is given twice; give it once")
        else:
            arguments[name] = _number(name, text) if kind in (int, int | None) else text
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise WordvaneError(f"the parameter {name} is missing")
    return arguments


@functools.cache
def _parameters(question: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    parameters = inspect.signature(question).parameters.values()
    return {each.name: each for each in parameters if each.kind is not each.POSITIONAL_ONLY}


def _number(name: str, text: str) -> int:
    if not WHOLE_NUMBER.fullmatch(text) or not int(text):
        raise WordvaneError(f"{name} is {text!r:.40}; it must be a whole number, 1 or more")
    if name == "k" and int(text) > MAX_K:
        raise WordvaneError(f"k is {int(text):,}; it must be at most {MAX_K:,}")
    return int(text)
