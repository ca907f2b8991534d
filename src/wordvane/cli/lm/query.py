"""The commands that query a language model."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from wordvane.cli.output import Json, print_fields, print_json, print_results, print_rows
from wordvane.cli.prepare import Sources
from wordvane.cli.query import Count
from wordvane.settings.language_model import GenerationSettings, HeldOutSettings
from wordvane.settings.text import TokenizerName

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel

ModelFile = Annotated[str, Parameter(help="A language model: a .wv, ARPA or KenLM binary file.")]
HeldOut = Annotated[HeldOutSettings | None, Parameter(name="*")]
TokenizerFlag = Annotated[
    TokenizerName,
    Parameter(help="Replaces the model's own; whitespace only splits at spaces, as KenLM does."),
]


def perplexity(
    model: ModelFile, text: Sources, /, *, settings: HeldOut = None, as_json: Json = False
) -> None:
    """Measure how well a model predicts a text, with and without its unknown words."""
    from wordvane.text.sources.files import Files

    result = load_model(model).perplexity(
        Files(text), **(settings or HeldOutSettings()).as_options()
    )
    print_fields(dataclasses.asdict(result), as_json=as_json)


def predict_next(
    model: ModelFile,
    /,
    *history: str,
    k: Count = 10,
    prefix: str = "",
    bos: bool = True,
    tokenizer: TokenizerFlag = "auto",
    as_json: Json = False,
) -> None:
    """List the likeliest next words.

    Parameters
    ----------
    history
        The sentence so far.
    prefix
        List only the words that start with this, to complete what is being typed.
    bos
        Take the history as the start of a sentence.
    """
    print_results(
        load_model(model, tokenizer).predict_next(" ".join(history), k, prefix=prefix, bos=bos),
        as_json=as_json,
    )


def generate(
    model: ModelFile,
    /,
    *prompt: str,
    sentences: int = 1,
    tokenizer: TokenizerFlag = "auto",
    settings: Annotated[GenerationSettings | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    """Sample sentences from a model.

    Parameters
    ----------
    prompt
        How each sentence starts.
    sentences
        How many to generate.
    """
    options = (settings or GenerationSettings()).as_options()
    generated = load_model(model, tokenizer).generate_many(sentences, " ".join(prompt), **options)
    if as_json:
        print_json(generated)
    else:
        print_rows(zip(generated))


def load_model(location: str, tokenizer: TokenizerName = "auto") -> "LanguageModel":
    from wordvane.lm.loading import load_language_model

    return load_language_model(location).with_tokenizer(tokenizer)
