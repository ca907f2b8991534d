"""`wordvane info`."""

from collections.abc import Iterator
from typing import Any

from wordvane.cli.output import Json, print_json, print_rows


def info(model: str, /, *, verify: bool = True, as_json: Json = False) -> None:
    """Describe a model or a vector file.

    Parameters
    ----------
    model
        A .wv file, an ARPA file or any vector file.
    verify
        Check the whole of a .wv file against its checksums.
    """
    import wordvane
    from wordvane.text.phrases import Phrases

    loaded = wordvane.load(model, verify=verify)
    description: dict[str, Any]
    if isinstance(loaded, wordvane.Corpus):
        description = {"kind": "corpus", "sentences": loaded.sentences, "tokens": loaded.tokens}
        description |= {"types": len(loaded.types), "tokenizer": loaded.tokenizer.name}
    elif isinstance(loaded, Phrases):
        description = {"kind": "phrases", "phrases": len(loaded), "delimiter": loaded.delimiter}
    else:
        description = loaded.describe()
    if as_json:
        print_json(description)
    else:
        print_rows(_rows(description))


def _rows(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[Any, ...]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _rows(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for item in value:
                yield prefix + name, *(cell for cell in item.values() if cell is not None)
        elif isinstance(value, list):
            yield prefix + name, *value
        elif value is not None:
            yield prefix + name, value
