"""`wordvane lm`: training and using language models."""

from cyclopts import App

from wordvane.cli.lm import asking, making

app = App(name="lm", help="Train and use language models.")
app.command(asking.predict_next, name="next")
app.command(asking.score)
app.command(asking.perplexity)
app.command(asking.generate)
app.command(making.train)
app.command(making.mix)
app.command(making.prune)
app.command(making.convert)
