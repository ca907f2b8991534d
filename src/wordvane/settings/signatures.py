"""Gives a public function the fields of a settings dataclass as its keyword arguments.

    @with_options(MapSettings)
    def plot(make: Callable[P, MapSettings], model: Source, *_: P.args, **options: P.kwargs):
        settings = make(*_, **options)

The decorator fills in `make` with the dataclass, so callers see `plot(model, *, size=None, ...)`.
Type checkers and editors follow `P`; `help` reads the signature and docstring that are built here.
"""

import ast
import dataclasses
import functools
import inspect
import itertools
import textwrap
import types
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
Class = TypeVar("Class")
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def with_options(
    settings: Class,
) -> Callable[[Callable[Concatenate[Class, P], Result]], Callable[P, Result]]:
    return lambda function: _Function(function, settings, position=0)


def method_with_options(
    settings: Class,
) -> Callable[
    [Callable[Concatenate[Owner, Class, P], Result]], Callable[Concatenate[Owner, P], Result]
]:
    """The same for a method, where `make` comes after `self`."""
    return lambda method: _Function(method, settings, position=1)


class _Function:
    """An object, so that the source is parsed for descriptions only when someone asks for help."""

    def __init__(self, function: Callable[..., Any], settings: Any, position: int) -> None:
        functools.update_wrapper(self, function, ("__module__", "__name__", "__qualname__"))
        self._function, self._settings, self._position = function, settings, position
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        self._arguments = names[:position] + names[position + 1 :]

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        self._settings.check_names(options, besides=self._arguments[self._position :])
        if len(arguments) > len(self._arguments):
            raise TypeError(f"{self._function.__name__}() takes its options as keyword arguments")
        at = self._position
        return self._function(*arguments[:at], self._settings, *arguments[at:], **options)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self._function.__qualname__  # pickled by name, as functions are

    @property
    def __signature__(self) -> inspect.Signature:
        declared = inspect.signature(self._function)
        arguments = [declared.parameters[name] for name in self._arguments]
        # Some annotations give only what a command line can spell, so `help` is better without.
        options = [
            option.replace(annotation=option.empty)
            for option in inspect.signature(self._settings).parameters.values()
        ]
        return declared.replace(parameters=arguments + options)

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        lines = [inspect.getdoc(self._function) or "", "", "Options", "-------"]
        described = _descriptions(self._settings)
        for field in dataclasses.fields(self._settings):
            lines.append(f"{field.name} = {field.default!r}")
            lines.append(textwrap.indent(described.get(field.name, ""), "    "))
        return "\n".join(lines)


@functools.cache
def _descriptions(settings: type) -> dict[str, str]:
    """The docstring under each field, which Python does not keep."""
    found = {}
    for base in filter(dataclasses.is_dataclass, reversed(settings.__mro__)):
        try:
            definition: Any = ast.parse(inspect.getsource(base)).body[0]
        except OSError:  # installed without its source
            continue
        for pair in itertools.pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found
