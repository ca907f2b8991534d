"""`wordvane lmplz`."""

from typing import Annotated

from cyclopts import App, Parameter

app = App(
    name="lmplz", help="Estimate a model with the flags of lmplz.", help_flags=[], version_flags=[]
)


@app.default
def lmplz(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    from wordvane.compat.lmplz import parser, run

    if not arguments or {"-h", "--help"} & set(arguments):
        print(parser().format_help(), end="")
    else:
        run(arguments)
