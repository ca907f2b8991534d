"""`wordvane phrases`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from wordvane.cli.output import Json, print_json, print_rows
from wordvane.cli.prepare import Sources, check_output
from wordvane.settings.text import PhraseSettings

log = logging.getLogger(__name__)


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
    from wordvane.text.locations import Files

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
