"""How results reach standard output: as columns for people, or as JSON for programs."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from wordvane.errors import WordvaneError
from wordvane.notebook import printable

Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON, for programs.")]
Overwrite = Annotated[
    bool, Parameter(negative=(), help="Replace the output even if it holds something else.")
]


def refuse_flags(reason: str, flags: Mapping[str, object]) -> None:
    """Fails for the first of some flags that was given and does not apply."""
    for flag, given in flags.items():
        if given:
            raise WordvaneError(f"{flag} {reason}; leave it out")


def redirect_prints(output: Path) -> None:
    """If the output is standard output, whatever the command prints goes to standard error."""
    from wordvane.storage.writer import STANDARD_OUTPUT, descriptor_of

    if descriptor_of(output) == STANDARD_OUTPUT:
        sys.stdout = sys.stderr


def save_model(model: Any, output: Path, **options: Any) -> None:
    """A model or a corpus that the output's format cannot hold is kept as a .wv file."""
    from wordvane.storage.writer import descriptor_of

    try:
        model.save(output, **options)
    except WordvaneError as error:
        if isinstance(error.__cause__, OSError):
            raise
        is_stream = descriptor_of(output) is not None or output.is_char_device()
        kept = f"{'model' if is_stream else output}.{os.urandom(2).hex()}.wv"
        with contextlib.suppress(WordvaneError):
            model.save(kept)
            error.args = (f"{error}. The result is kept in {kept}",)
        raise


def print_json(result: Any) -> None:
    print(json.dumps(_json_value(result), ensure_ascii=False))


def print_rows(rows: Iterable[Sequence[Any]]) -> None:
    """Tab-separated columns."""
    for row in rows:
        print(*map(_cell, row), sep="\t")


def print_results(results: Sequence[Any], *, as_json: bool) -> None:
    """A list of named tuples, such as neighbours or predictions."""
    (print_json if as_json else print_rows)(results)


def print_fields(fields: dict[str, Any], *, as_json: bool) -> None:
    """A name and its values on each row. Only JSON includes the nested ones."""
    if as_json:
        print_json(fields)
        return
    for name, value in fields.items():
        cells = value if isinstance(value, list) else [value]
        if cells and not isinstance(cells[0], list | dict):
            print_rows([[name, *cells]])


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) >= 1e-3 or value == 0 else f"{value:.2e}"
    # A word from a file must not break the row or send escape sequences to the terminal.
    return printable(str(value))


def _json_value(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, float) and not abs(value) < float("inf"):
        return None  # JSON has no infinity and no NaN
    return value
