"""From one vector file to another."""

import dataclasses
import logging
import os
from typing import Any

from wordvane.settings.vectors import ConversionSettings, LoadSettings, SaveSettings
from wordvane.storage.files import Location, check_writable
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.saving import output_format

log = logging.getLogger(__name__)


def convert(source: Location, output: Location, **options: Any) -> None:
    """The options are those of `load_vectors` and of `Vectors.save`."""
    settings = ConversionSettings.from_options(options)
    reading, writing = (
        {field.name: getattr(settings, field.name) for field in dataclasses.fields(kind)}
        for kind in (LoadSettings, SaveSettings)
    )
    writing["format"] = settings.format or output_format(output)
    word_file = [settings.words] if isinstance(settings.words, str | os.PathLike) else []
    check_writable(output, inputs=[source, *word_file])
    vectors = load_vectors(source, **reading)
    vectors.save(output, **writing)
    log.info(f"Wrote {len(vectors):,} vectors of {vectors.dim} dimensions to {output}.")
