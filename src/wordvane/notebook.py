"""Results as HTML for Jupyter. Styles are inline, since some notebooks drop style sheets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, TypeVar

Item = TypeVar("Item")

MAX_ROWS = 100
MAX_TOKENS = 500
# A token with a probability of one in a million or less gets the full colour.
FULL_COLOR_LOG10 = -6
# Translucent, so that they suit light and dark themes.
BAR_COLOR = "rgba(20,150,140,.55)"
SURPRISAL_COLOR = "rgba(235,100,40,{:.2f})"


class Ranked(list[Item]):
    """A plain list of neighbours, predictions or scores that a notebook shows as a table."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        """None, for the plain text, if the list is empty or was filled with other things."""
        shown: list[Any] = self[:MAX_ROWS]
        if shown and all(hasattr(type(item), "per_token") for item in shown):
            return scores_html(self)
        if not (shown and all(len(getattr(item, "_fields", ())) == 2 for item in shown)):
            return None
        longest = max((value for _, value in shown if 0 < value < math.inf), default=1)
        rows = [(_escaped(word), _escaped(value), _bar(value / longest)) for word, value in shown]
        return _table([*shown[0]._fields, ""], rows, len(self))


def scores_html(scores: Sequence[Any]) -> str:
    """Sentences, with each token coloured by its surprisal."""
    rows = [
        (
            " ".join(map(_token, score.per_token[:MAX_TOKENS]))
            + " …" * (score.tokens > MAX_TOKENS),
            _escaped(score.log10_probability),
            _escaped(score.log10_probability_per_token),
            _escaped(score.unknown_words),
        )
        for score in scores[:MAX_ROWS]
    ]
    return _table(["sentence", "log10 probability", "per token", "unknown"], rows, len(scores))


def description_html(title: str, description: Mapping[str, Any]) -> str:
    """A heading and a table of properties, with the longer ones collapsed."""
    return f"<div><b>{_escaped(title)}</b>{_properties(description)}</div>"


def _properties(properties: Mapping[str, Any]) -> str:
    rows = [
        (_escaped(name), _value(value))
        for name, value in properties.items()
        if value not in (None, [])
    ]
    return _table([], rows, len(rows))


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"<details><summary>{len(value)} values</summary>{_properties(value)}</details>"
    if not isinstance(value, list | tuple):
        return _escaped(value)
    if not (value and isinstance(value[0], Mapping)):
        is_nested = any(isinstance(item, list) for item in value)
        return ("<br>" if is_nested else " · ").join(map(_value, value))
    names = [
        name
        for name in dict.fromkeys(name for item in value for name in item)
        if any(item.get(name) is not None for item in value)
    ]
    rows = [[_value(item.get(name, "")) for name in names] for item in value[:MAX_ROWS]]
    table = _table(names, rows, len(value))
    return f"<details><summary>{len(value):,} rows</summary>{table}</details>"


def _table(titles: Sequence[str], rows: Sequence[Iterable[str]], total: int) -> str:
    """The cells of `rows` are HTML already."""

    def row(tag: str, cells: Iterable[str]) -> str:
        start = f'<{tag} style="text-align:left;vertical-align:top;padding:3px 8px">'
        return "<tr>" + "".join(f"{start}{cell}</{tag}>" for cell in cells) + "</tr>"

    head = f"<thead>{row('th', map(_escaped, titles))}</thead>" if titles else ""
    body = "".join(row("td", cells) for cells in rows)
    rest = f"<p>and {total - len(rows):,} more</p>" if total > len(rows) else ""
    # MathJax would otherwise typeset the text between two words that contain a $.
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{body}</tbody></table>{rest}'


def _bar(share: float) -> str:
    width = 120 * min(share, 1) if share > 0 else 0
    shape = f"width:{width:.0f}px;height:.8em;margin-top:.3em;border-radius:2px"
    return f'<div style="{shape};background:{BAR_COLOR}"></div>'


def _token(token: Any) -> str:
    color = SURPRISAL_COLOR.format(0.7 * min(1, abs(token.log10_probability / FULL_COLOR_LOG10)))
    style = f"background:{color};padding:1px 3px;border-radius:3px"
    style += ";text-decoration:underline wavy" * token.unknown
    hint = f"log10 probability {token.log10_probability:.2f}" + ", unknown" * token.unknown
    return f'<span style="{style}" title="{hint}">{_escaped(token.word)}</span>'


def _escaped(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return escape(printable(str(value)))


def printable(text: str) -> str:
    """Text with its control characters escaped."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
