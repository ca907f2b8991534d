"""The commands that query a language model."""

import dataclasses
import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from wordvane.cli.output import Json, print_fields, print_json, print_results, print_rows
from wordvane.cli.prepare import Sources
from wordvane.cli.query import Count
from wordvane.settings.base import ALL_CORES
from wordvane.settings.language_model import GenerationSettings, HeldOutSettings
from wordvane.settings.text import TokenizerName

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel
    from wordvane.lm.scoring import Scores

ModelFile = Annotated[str, Parameter(help="A language model: our .wv file, or ARPA.")]
HeldOut = Annotated[HeldOutSettings | None, Parameter(name="*")]
TokenizerFlag = Annotated[
    TokenizerName,
    Parameter(help="Replaces the model's own; whitespace only splits at spaces, as KenLM does."),
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _SamplingFlags(GenerationSettings):
    threads: Annotated[int, Parameter(parse=False)] = 1  # sampling is sequential


def score(
    model: ModelFile,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)] = "-",
    /,
    *,
    per_token: Annotated[bool, Parameter(negative=())] = False,
    bos: bool = True,
    eos: bool = True,
    tokenizer: TokenizerFlag = "auto",
    encoding: str = "utf-8",
    threads: int = ALL_CORES,
    as_json: Json = False,
) -> None:
    """Score each line: its log10 probability, that per token, its tokens and unknown words.

    Parameters
    ----------
    text
        A file with a sentence a line; - is standard input.
    per_token
        Print each token, its log10 probability, its matched order and whether it is unknown.
    bos
        Score each line as the start of a sentence.
    eos
        Also predict the end of the sentence.
    encoding
        The encoding of the text.
    threads
        Threads to use; -1 is every core that this process may use.
    """
    from wordvane.text.sources.lines import streaming_lines

    loaded, settings = _load(model, tokenizer), HeldOutSettings(encoding=encoding, threads=threads)
    for lines in streaming_lines(text, settings.for_text().encoding):
        if per_token and not as_json:
            from wordvane.cli.lm.token_scores import token_rows

            sys.stdout.writelines(token_rows(loaded, lines, bos, eos, threads))
        else:
            scores = loaded.score(lines, bos=bos, eos=eos, threads=threads)
            _print_scores(scores, per_token, as_json)
        sys.stdout.flush()


def perplexity(
    model: ModelFile, text: Sources, /, *, settings: HeldOut = None, as_json: Json = False
) -> None:
    """Measure how well a model predicts a text, with and without its unknown words."""
    from wordvane.text.sources.files import Files

    result = _load(model).perplexity(Files(text), **(settings or HeldOutSettings()).as_options())
    print_fields(dataclasses.asdict(result), as_json=as_json)


def predict_next(
    model: ModelFile,
    /,
    *history: str,
    k: Count = 10,
    bos: bool = True,
    tokenizer: TokenizerFlag = "auto",
    as_json: Json = False,
) -> None:
    """List the likeliest next words.

    Parameters
    ----------
    history
        The sentence so far.
    bos
        Take the history as the start of a sentence.
    """
    print_results(
        _load(model, tokenizer).predict_next(" ".join(history), k, bos=bos), as_json=as_json
    )


def generate(
    model: ModelFile,
    /,
    *prompt: str,
    sentences: int = 1,
    tokenizer: TokenizerFlag = "auto",
    settings: Annotated[_SamplingFlags | None, Parameter(name="*")] = None,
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
    generated = _load(model, tokenizer).generate_many(sentences, " ".join(prompt), **options)
    if as_json:
        print_json(generated)
    else:
        print_rows(zip(generated))


def _load(location: str, tokenizer: TokenizerName = "auto") -> "LanguageModel":
    from wordvane.lm.loading import load_language_model

    return load_language_model(location).with_tokenizer(tokenizer)


def _print_scores(scores: "Scores", per_token: bool, as_json: bool) -> None:
    if as_json:
        for each in scores:
            print_json(each._asdict() | ({"per_token": each.per_token} if per_token else {}))
    else:
        logarithms = scores.log10_probabilities, scores.log10_probabilities_per_token
        columns = (each.tolist() for each in (*logarithms, scores.tokens, scores.unknown_words))
        sys.stdout.write("".join(map("%.6f\t%.6f\t%d\t%d\n".__mod__, zip(*columns, strict=True))))
