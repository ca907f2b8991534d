"""`wordvane evaluate`."""

from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.output import Json, print_json, print_rows
from wordvane.cli.query import VectorFile
from wordvane.settings.vectors import EvaluationSettings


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
    import wordvane

    vectors, options = wordvane.load_vectors(model), (settings or EvaluationSettings()).as_options()
    results = [wordvane.evaluate(vectors, each, **options) for each in sets]
    if as_json:
        print_json(results)
        return
    print_rows([("set", "section", "metric", "score", "covered", "total", "coverage")])
    for result in results:
        whole = (f"(all, among {result.words:,} words)", result.score, result.covered, result.total)
        print_rows(
            (result.name, name, result.metric, score, covered, total, f"{covered / total:.1%}")
            for name, score, covered, total in (*result.sections, whole)
        )
