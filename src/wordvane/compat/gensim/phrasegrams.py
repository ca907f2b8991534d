"""`FrozenPhrases.phrasegrams`, in which users add and remove phrases by hand."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

from wordvane.compat.errors import BadValueError
from wordvane.text.phrases import Phrase, Phrases


def _noted(name: str) -> Callable[..., Any]:
    def edit(self: "Phrasegrams", /, *arguments: Any, **options: Any) -> Any:
        self._applied = None
        return getattr(dict, name)(self, *arguments, **options)

    return edit


class Phrasegrams(dict[str, float]):
    """Each phrase's score. It notes edits, so that joining need not compare it every time."""

    _applied: tuple[float, Phrases] | None = None

    __setitem__, __delitem__, __ior__ = map(_noted, ["__setitem__", "__delitem__", "__ior__"])
    pop, popitem, clear = map(_noted, ["pop", "popitem", "clear"])
    update, setdefault = map(_noted, ["update", "setdefault"])

    def applied_to(self, learnt: Phrases, threshold: float) -> Phrases:
        """Those above the threshold. One that was not learnt joins any words that spell it."""
        if self._applied is None or self._applied[0] != threshold:
            self._applied = threshold, self._above(learnt, threshold)
        return self._applied[1]

    def _above(self, learnt: Phrases, threshold: float) -> Phrases:
        known: dict[str, list[Phrase]] = defaultdict(list)
        for phrase in learnt:
            known[phrase.text].append(phrase)
        chosen = [
            phrase._replace(score=score)
            for text, score in self.items()
            if score > threshold
            for phrase in known.get(text) or _spelling(text, learnt)
        ]
        words = [phrase.words for phrase in chosen]
        counts, scores = ([getattr(each, name) for each in chosen] for name in ("count", "score"))
        return Phrases.from_words(words, counts, scores, learnt.delimiter, learnt.connectors)


def _spelling(text: str, learnt: Phrases) -> Iterator[Phrase]:
    delimiter = learnt.delimiter
    if not isinstance(text, str) or delimiter not in text:
        raise BadValueError(f"phrasegrams holds {text!r}; join its words with {delimiter!r}")
    parts = text.split(delimiter) if delimiter else list(text)
    cuts = range(1, len(parts))
    for start, end in [*zip(cuts, cuts, strict=True), *combinations(cuts, 2)]:
        if learnt.connectors.issuperset(between := parts[start:end]):
            first, last = delimiter.join(parts[:start]), delimiter.join(parts[end:])
            yield Phrase(text, 0, 0.0, (first, *between, last))
