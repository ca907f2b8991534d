"""Example queries from a model's own words, for the page's empty fields."""

from wordvane.lm.model import LanguageModel
from wordvane.storage.keys import Key
from wordvane.vectors.table import Vectors

ANALOGIES = (("中国", "北京", "日本"), ("man", "king", "woman"))
# Past these rows, an analogy's words may be strays from another language.
COMMON_WORDS = 5000
# The most frequent words of all are function words, which make dull examples.
FUNCTION_WORDS = 200
SAMPLED_SENTENCES = 12
SENTENCE_TOKENS = 6
LIKELY_WORDS = 20


def example_words(vectors: Vectors) -> list[Key]:
    """Three words for an analogy: a well-known one if the model has it, or else frequent words."""
    for analogy in ANALOGIES:
        if all(0 <= vectors.find(word) < COMMON_WORDS for word in analogy):
            return list(analogy)
    first = min(FUNCTION_WORDS, max(0, len(vectors) - 3) // 3)
    return vectors.words[first : first + 3]


def example_sentences(model: LanguageModel) -> list[str]:
    """Of some short samples, the likeliest with the most words; then its words in reverse."""
    if not model.words.is_spelt:
        return ["", ""]
    sampled = model.generate_tokens(
        SAMPLED_SENTENCES, seed=1, max_tokens=SENTENCE_TOKENS, top_k=LIKELY_WORDS
    )

    def merit(tokens: list[Key]) -> tuple[int, float]:
        words = {token for token in tokens if str(token).isalnum()}
        return len(words), model.score([tokens], eos=False)[0].log10_probability

    tokens = max(sampled, key=merit)
    return [model.vocabulary.text_of(each) for each in (tokens, tokens[::-1])]
