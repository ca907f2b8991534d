"""`wordvane prepare`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.output import Json, print_json, print_rows
from wordvane.settings.text import ReadingSettings

Sources = Annotated[
    list[str],
    Parameter(help="Files, folders, globs or URLs; - is standard input."),
]


def prepare(
    corpus: Sources,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    settings: Annotated[ReadingSettings | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    """Read text once, into a corpus that any training can reuse.

    Parameters
    ----------
    output
        Where to write it: .wv for training, or .txt for blank-separated tokens.
    """
    import wordvane
    from wordvane.storage.files import check_writable
    from wordvane.text.sources import Files

    check_writable(output)
    prepared = wordvane.prepare(Files(corpus), **(settings or ReadingSettings()).as_options())
    prepared.save(output)
    summary = {
        "sentences": prepared.sentences,
        "tokens": prepared.tokens,
        "types": len(prepared.types),
        "skipped_rows": prepared.skipped_rows,
        "tokenizer": prepared.tokenizer.name,
    }
    if as_json:
        print_json(summary)
    else:
        print_rows(summary.items())
