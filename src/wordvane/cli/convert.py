"""`wordvane convert`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.query import VectorFile
from wordvane.settings.vectors import ConversionSettings


def convert(
    source: VectorFile,
    /,
    output: Annotated[Path, Parameter(alias="-o")],
    *,
    settings: Annotated[ConversionSettings | None, Parameter(name="*")] = None,
) -> None:
    """Write vectors in another format.

    Parameters
    ----------
    output
        Where to write: .wv, .bin, .vec, .txt, .parquet, or .tsv for the TensorBoard projector.
    """
    from wordvane.vectors import conversion

    conversion.convert(source, output, **(settings or ConversionSettings()).as_options())
