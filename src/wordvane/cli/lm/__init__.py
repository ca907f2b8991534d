"""`wordvane lm`: training and using language models."""

from cyclopts import App

from wordvane.cli.lm import query, score, train

app = App(name="lm", help="Train and use language models.")
app.command(query.predict_next, name="next")
app.command(score.score)
app.command(query.perplexity)
app.command(query.generate)
app.command(train.train)
app.command(train.mix)
app.command(train.prune)
app.command(train.convert)
