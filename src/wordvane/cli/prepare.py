"""`wordvane prepare` and `phrases`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from wordvane.cli.output import (
    Json,
    Overwrite,
    print_fields,
    print_json,
    print_rows,
    redirect_prints,
    refuse_flags,
    save_model,
)
from wordvane.settings.text import PhraseSettings, ReadingSettings

if TYPE_CHECKING:
    from wordvane.text.corpus import Corpus

# Lines of tokens with one space between them.
TOKEN_LINES = rb"(?:\S++(?: \S++)*+\n)*+(?:\S++ ?)*+\Z"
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
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Read text once, into a corpus that any training can reuse.

    Parameters
    ----------
    output
        Where to write it: .wv for training, or .txt for tokens separated by spaces.
    """
    prepared = _prepared(corpus, output, settings or ReadingSettings(), overwrite)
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
    overwrite: Overwrite = False,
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
    refuse_flags("is for --output", {"--overwrite": overwrite and output is None})
    prepared = _prepared(corpus, output, settings or PhraseSettings(), overwrite)
    found = prepared.phrases
    log.info("%s phrases in %r", f"{len(found):,}", prepared)
    if as_json:
        print_json(found[:k])
    else:
        print_rows((phrase.text, phrase.count, phrase.score) for phrase in found[:k])


def _prepared(
    sources: list[str], output: Path | None, settings: ReadingSettings, overwrite: bool
) -> "Corpus":
    import wordvane
    from wordvane.storage.formats import CORPUS
    from wordvane.storage.overwriting import check_output
    from wordvane.storage.reader import Input
    from wordvane.text.corpus import corpus_suffix
    from wordvane.text.sources.files import Files

    def is_written_again(file: Input) -> bool:
        ours = (" ".join(map(str, tokens)).encode(errors="replace") + b"\n" for tokens in corpus)
        return all(file.read(len(line)) in (line, b"") for line in ours) and not file.read(1)

    is_text = output is not None and corpus_suffix(output) == ".txt"
    if output:
        kind = TOKEN_LINES if is_text else CORPUS
        check_output(output, sources, settings, kind=kind, overwrite=overwrite)
        redirect_prints(output)
    corpus = wordvane.prepare(Files(sources), **settings.as_options())
    if output:
        # `-o *.txt` makes one of some tokenised texts the output; which, the locale decides. Only
        # its words tell it from the output of an earlier run.
        if is_text and any(Path(each).suffix == output.suffix for each in sources):
            check_output(output, kind=is_written_again, overwrite=overwrite)
        save_model(corpus, output)
    return corpus
