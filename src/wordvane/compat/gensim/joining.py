"""What Phrases and FrozenPhrases share: joining the phrases of sentences."""

import abc
import dataclasses
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from wordvane.compat.gensim.saving import Saved
from wordvane.compat.gensim.sentences import Readable, read_sentences
from wordvane.compat.recipe import TOKENIZER
from wordvane.storage.keys import Key
from wordvane.text.corpus import Corpus
from wordvane.text.phrases import Phrase, Phrases


class Joining(Saved):
    @abc.abstractmethod
    def _found(self) -> Phrases:
        """The phrases whose scores pass the threshold."""

    def __getitem__(self, sentence: Any) -> Any:
        """One sentence with its phrases joined; or, for many sentences, a lazy view of the same."""
        if isinstance(sentence, str):
            return self._found().join(sentence.split())
        if not isinstance(sentence, Readable):
            items = iter(sentence)
            head = list(islice(items, 1))
            if not head or isinstance(head[0], str | int | np.integer):
                return self._found().join(chain(head, items))
            if items is sentence:
                sentence = chain(head, items)
        return Joined(self, sentence)

    def analyze_sentence(self, sentence: Iterable[Key]) -> Iterator[tuple[Key, float | None]]:
        """Each token of the joined sentence, with its score if it is a phrase."""
        for token in self._found().mark(_tokens(sentence)):
            yield (token.text, token.score) if isinstance(token, Phrase) else (token, None)

    def find_phrases(self, sentences: Iterable[Iterable[Key]]) -> dict[str, float]:
        """The phrases that joining these sentences uses, with their scores."""
        marked = chain.from_iterable(map(self._found().mark, map(_tokens, sentences)))
        return {token.text: token.score for token in marked if isinstance(token, Phrase)}

    def _scores(self) -> dict[str, float]:
        return {phrase.text: phrase.score for phrase in self._found()}


class Joined(Readable):
    """Sentences as a phrase model joins them."""

    def __init__(self, obj: Joining, corpus: Any) -> None:
        self.obj, self.corpus = obj, corpus

    def __iter__(self) -> Iterator[list[Key]]:
        return map(self.obj._found().join, map(_tokens, self.corpus))

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, at: int | slice) -> Any:
        return self.obj[self.corpus[at]]

    def _read(self, threads: int) -> Corpus:
        from wordvane.text.collocations import apply_phrases

        joined = apply_phrases(read_sentences(self.corpus, threads), self.obj._found(), threads)
        return dataclasses.replace(joined, tokenizer=TOKENIZER)


def _tokens(sentence: Any) -> Any:
    return sentence.split() if isinstance(sentence, str) else sentence
