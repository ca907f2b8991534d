"""`wordvane evaluate` and `compare`."""

from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.output import Json, print_json, print_rows
from wordvane.cli.query import VectorFile
from wordvane.settings.vectors import ComparisonSettings, EvaluationSettings


def evaluate(
    model: VectorFile,
    sets: list[str],
    /,
    *,
    settings: Annotated[EvaluationSettings | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    """Score vectors on analogy and word-pair sets.

    Parameters
    ----------
    sets
        Files of analogies (four words a line) or of word pairs (two words and a score).
    """
    from wordvane.evaluation.evaluate import evaluate_sets

    results = evaluate_sets(model, sets, settings or EvaluationSettings())
    if as_json:
        print_json(results)
        return
    print_rows([("set", "section", "metric", "score", "covered", "total", "coverage")])
    for result in results:
        composed = f"; {result.composed:,} with a composed word" if result.composed else ""
        overall = (
            f"(all, among {result.words:,} words{composed})",
            result.score,
            result.covered,
            result.total,
        )
        print_rows(
            (result.name, name, result.metric, score, covered, total, f"{covered / total:.1%}")
            for name, score, covered, total in (*result.sections, overall)
        )


def compare(
    first: VectorFile,
    second: VectorFile,
    retrained: str | None = None,
    *,
    settings: Annotated[ComparisonSettings | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    """Show how two sets of vectors differ.

    Parameters
    ----------
    retrained
        The first model again, from another seed. It shows how much of a change is noise.
    """
    import wordvane

    options = (settings or ComparisonSettings()).as_options()
    result = wordvane.compare(first, second, retrained, **options)
    if as_json:
        print_json(result)
        return
    summary = ("shared", "compared", "similarity", "overlap")
    print_rows((name, getattr(result, name)) for name in summary)
    if result.noise is not None:
        print_rows((f"noise {name}", value) for name, value in result.noise._asdict().items())
    if result.moved:
        print_rows([(), result.moved[0]._fields])
    print_rows(
        (
            word,
            distance,
            "" if noise is None else noise,
            overlap,
            *(" ".join(map(str, each)) for each in lists),
        )
        for word, distance, noise, overlap, *lists in result.moved
    )
