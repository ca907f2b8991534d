"""`wordvane word2vec`."""

import logging
from typing import Annotated

from cyclopts import App, Parameter

app = App(
    name="word2vec", help="Train with the flags of word2vec.c.", help_flags=[], version_flags=[]
)


@app.default
def word2vec(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    from wordvane.compat.word2vec_tool import Flags, run

    if not arguments or arguments[0] in ("-h", "-help", "--help"):
        print(Flags.usage())
        return
    flags = Flags.parse(arguments)
    if flags.debug < 1:
        logging.getLogger("wordvane").setLevel(logging.WARNING)
    run(flags)
