"""`wordvane convert`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.output import Overwrite
from wordvane.cli.query import VectorFile
from wordvane.settings.vectors import ConversionSettings


def convert(
    source: VectorFile,
    /,
    output: Annotated[Path, Parameter(alias="-o")],
    *,
    settings: Annotated[ConversionSettings | None, Parameter(name="*")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write vectors in another format.

    Parameters
    ----------
    output
        Where to write: .wv, .bin, .vec, .txt, .parquet, or .tsv for the TensorBoard projector.
    """
    from wordvane.vectors import loading, saving

    settings = settings or ConversionSettings()
    saving.check_vector_output(output, settings.format, source, settings, overwrite=overwrite)
    loading.convert(source, output, **settings.as_options())
