"""`wordvane explore`."""

import contextlib
import logging
from typing import Annotated

from cyclopts import Parameter

from wordvane.settings.explorer import ServerSettings

log = logging.getLogger(__name__)


def explore(
    models: list[str],
    /,
    *,
    settings: Annotated[ServerSettings | None, Parameter(name="*")] = None,
) -> None:
    """Look at models in the browser.

    Parameters
    ----------
    models
        Word models, language models, ARPA files or vector files. Two can be compared.
    """
    from wordvane.explorer import server

    explorer = server.explore(*models, **(settings or ServerSettings()).as_options())
    with explorer, contextlib.suppress(KeyboardInterrupt):
        print(explorer.address, flush=True)
        log.info("Open that address in a browser. Ctrl-C stops the explorer.")
        explorer.wait()
