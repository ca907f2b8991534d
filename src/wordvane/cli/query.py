"""`wordvane nearest`, `analogy` and `predict`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from wordvane.cli.output import Json, Overwrite, print_results, refuse_flags
from wordvane.errors import WordvaneError
from wordvane.settings.vectors import LoadSettings, Method

VectorFile = Annotated[str, Parameter(help="A model, or any vector file or URL.")]
Loading = Annotated[LoadSettings | None, Parameter(name="*", group="Reading the file")]
Count = Annotated[int, Parameter(name=("-k", "--k"), help="How many words to list.")]
Top = Annotated[int | None, Parameter(help="Search only this many of the most frequent words.")]
AnalogyMethod = Annotated[Method, Parameter(help="How the words are combined: 3CosAdd or 3CosMul.")]

log = logging.getLogger(__name__)


def nearest(
    model: VectorFile,
    positive: list[str] | None = None,
    /,
    *,
    queries: str | None = None,
    all_words: Annotated[bool, Parameter(name="--all", negative=())] = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    negative: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    among: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    k: Count = 10,
    top: Top = None,
    method: AnalogyMethod = "additive",
    loading: Loading = None,
    progress: bool | None = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List the words closest to a word, or write a table of the neighbours of many.

    Parameters
    ----------
    positive
        A word, or several to add up.
    queries
        A file with one word a line, for a table of their neighbours.
    all_words
        Make that table for every word.
    output
        Where to write the table: .csv or .parquet. By default, CSV on standard output.
    negative
        Words to subtract.
    among
        Search only these words.
    progress
        Draw a progress bar for a table. By default one is drawn if standard error is a terminal.
    """
    from wordvane.vectors.loading import load_vectors

    loading = loading or LoadSettings()
    if bool(positive or negative) + (queries is not None) + all_words != 1:
        raise WordvaneError("give one of these: some words, --queries FILE or --all")
    if queries is not None or all_words:
        multiplies = method != "additive"
        refuse_flags("is not for a table", {"--method": multiplies, "--json": as_json})
        refuse_flags("is for --output", {"--overwrite": overwrite and output is None})
        _write_table(model, queries, output, loading, overwrite, k, among, top, progress)
        return
    unused = {"--output": output, "--overwrite": overwrite, "--progress": progress}
    refuse_flags("is for the table of --queries or --all", unused)
    positive = positive or []
    vectors = load_vectors(model, **loading.as_options())
    neighbors = vectors.nearest(
        map(vectors.key_for, positive),
        k,
        negative=map(vectors.key_for, negative or ()),
        among=map(vectors.key_for, among) if among else None,
        top=top,
        method=method,
    )
    for word in filter(vectors.is_composed, [*positive, *(negative or ())]):
        log.info(f"{word!r} is not in the vocabulary; its vector is composed from its subwords.")
    print_results(neighbors, as_json=as_json)


def _write_table(
    model: str,
    queries: str | None,
    output: Path | None,
    loading: LoadSettings,
    overwrite: bool,
    k: int,
    among: list[str] | None,
    top: int | None,
    progress: bool | None,
) -> None:
    from wordvane.storage.overwriting import check_output
    from wordvane.text.tokenize.wordlists import word_list
    from wordvane.vectors import neighbor_table
    from wordvane.vectors.loading import load_vectors

    output = output or Path("-")
    neighbor_table.table_suffix(output)
    check_output(output, model, queries, loading, kind=neighbor_table.is_table, overwrite=overwrite)
    typed = None if queries is None else list(map(str, word_list(queries, loading.encoding)))
    if typed == []:
        raise WordvaneError(f"{queries} is empty; give one word a line")
    vectors = load_vectors(model, **loading.as_options())
    asked, wanted = (list(map(vectors.key_for, each)) if each else None for each in (typed, among))
    vectors.save_neighbors(output, asked, k, among=wanted, top=top, progress=progress)


def analogy(
    model: VectorFile,
    a: str,
    b: str,
    c: str,
    /,
    *,
    k: Count = 10,
    top: Top = None,
    method: AnalogyMethod = "additive",
    loading: Loading = None,
    as_json: Json = False,
) -> None:
    """A is to B as C is to what?

    Parameters
    ----------
    a
        For example man.
    b
        For example king.
    c
        For example woman.
    """
    nearest(
        model, [b, c], negative=[a], k=k, top=top, method=method, loading=loading, as_json=as_json
    )


def predict(
    model: str,
    words: list[str],
    /,
    *,
    k: Annotated[int | None, Parameter(name=("-k", "--k"))] = None,
    by: Literal["probability", "association"] = "probability",
    all_words: Annotated[bool, Parameter(name="--all", negative=())] = False,
    as_json: Json = False,
) -> None:
    """Predict a word from its context, or the context of a word.

    Parameters
    ----------
    model
        A .wv file made by `wordvane train`.
    words
        One word, for its context; or the words around a gap, which _ may mark.
    k
        How many words to list: 10 by default.
    by
        Rank by probability, where function words lead, or by association, for related words.
    all_words
        List the whole distribution.
    """
    import wordvane

    refuse_flags("limits the list, and --all gives the whole", {"-k": all_words and k is not None})
    loaded = wordvane.load(model)
    if not isinstance(loaded, wordvane.Model):
        raise WordvaneError(
            f"{model} has no network that predicts contexts; that takes a .wv file from "
            "`wordvane train` (for a language model, use `wordvane lm next`)"
        )
    count = 10 if k is None and not all_words else k
    print_results(loaded.predict(words, count, by=by), as_json=as_json)
