"""`wordvane compare`."""

from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.output import Json, print_json, print_rows
from wordvane.cli.query import VectorFile
from wordvane.settings.vectors import ComparisonSettings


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
