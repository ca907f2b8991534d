"""`wordvane word2vec` and `lmplz`, which hand their arguments to an adapter to parse."""

import logging
from typing import Annotated

from cyclopts import App, Parameter

Unparsed = Annotated[str, Parameter(allow_leading_hyphen=True)]

word2vec = App(name="word2vec", help_flags=[], version_flags=[])
lmplz = App(name="lmplz", help_flags=[], version_flags=[])


@word2vec.default
def _word2vec(*arguments: Unparsed) -> None:
    from wordvane.compat.word2vec_tool import Flags, run

    if not arguments or arguments[0] in ("-h", "-help", "--help"):
        print(Flags.usage())
        return
    flags = Flags.parse(arguments)
    if flags.debug < 1:
        logging.getLogger("wordvane").setLevel(logging.WARNING)
    run(flags)


@lmplz.default
def _lmplz(*arguments: Unparsed) -> None:
    from wordvane.compat.lmplz import parser, run

    if not arguments or {"-h", "--help"} & set(arguments):
        print(parser().format_help(), end="")
    else:
        run(arguments)
