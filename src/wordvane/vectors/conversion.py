"""From one vector file to another."""

import logging
from collections.abc import Callable

from wordvane.settings.signatures import P, with_options
from wordvane.settings.vectors import ConversionSettings, LoadSettings, SaveSettings
from wordvane.storage.files import FileSource, Location
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.saving import check_vector_output, output_format

log = logging.getLogger(__name__)


@with_options(ConversionSettings)
def convert(
    make: Callable[P, ConversionSettings],
    source: FileSource,
    output: Location,
    *_: P.args,
    **options: P.kwargs,
) -> None:
    """Writes the vectors of one file in another format."""
    settings = make(*_, **options)
    reading, writing = (settings.part(base).as_options() for base in (LoadSettings, SaveSettings))
    writing["format"] = settings.format or output_format(output)
    check_vector_output(output, writing["format"], source, settings, overwrite=True)
    vectors = load_vectors(source, **reading)
    vectors.save(output, **writing)
    log.info(f"Wrote {len(vectors):,} vectors of {vectors.dim} dimensions to {output}.")
