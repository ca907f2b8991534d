"""`wordvane prepare` and `phrases`."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from wordvane.cli.output import Json, print_fields, print_json, print_rows
from wordvane.settings.text import WORD_LISTS, PhraseSettings, ReadingSettings

Sources = Annotated[
    list[str],
    Parameter(help="Files, folders, globs or URLs; - is standard input."),
]
log = logging.getLogger(__name__)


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
        Where to write it: .wv for training, or .txt for tokens separated by spaces.
    """
    import wordvane
    from wordvane.text.sources.files import Files

    settings = settings or ReadingSettings()
    check_output(output, corpus, settings)
    prepared = wordvane.prepare(Files(corpus), **settings.as_options())
    prepared.save(output)
    summary = {
        "sentences": prepared.sentences,
        "tokens": prepared.tokens,
        "types": len(prepared.types),
        "skipped_rows": prepared.skipped_rows,
        "tokenizer": prepared.tokenizer.name,
    }
    print_fields(summary, as_json=as_json)


def phrases(
    corpus: Sources,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    k: Annotated[int | None, Parameter(name="-k", validator=validators.Number(gte=0))] = None,
    settings: Annotated[PhraseSettings | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    """Find phrases such as new_york, and list each with its count and score.

    Parameters
    ----------
    output
        Also write the text with its phrases joined: .wv for training, or .txt.
    k
        List only the first k.
    """
    import wordvane
    from wordvane.text.sources.files import Files

    settings = settings or PhraseSettings()
    if output:
        check_output(output, corpus, settings)
    prepared = wordvane.prepare(Files(corpus), **settings.as_options())
    if output:
        prepared.save(output)
    found = prepared.phrases
    log.info("%s phrases in %r", f"{len(found):,}", prepared)
    if as_json:
        print_json(found[:k])
    else:
        print_rows((phrase.text, phrase.count, phrase.score) for phrase in found[:k])


def check_output(output: Path, corpus: list[str], settings: ReadingSettings) -> None:
    """Fails before any reading if the corpus could not be saved, or would replace an input."""
    from wordvane.storage.files import check_writable
    from wordvane.text.corpus import output_suffix

    output_suffix(output)
    check_writable(output, inputs=input_files(corpus, settings))


def input_files(texts: Iterable[str], settings: ReadingSettings) -> Iterator[str]:
    """The files that a command reads: its word lists, and its texts with globs expanded."""
    from wordvane.text.sources.files import files_at

    yield from filter(None, (getattr(settings, name, None) for name in WORD_LISTS))
    for name in texts:
        yield from files_at(name)
