"""KenLM's lmplz: its flags, its way of reading text, and its model."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from wordvane.errors import WordvaneError
from wordvane.lm.markers import END, MARKERS
from wordvane.machine import usable_memory
from wordvane.settings.language_model import TrainLanguageModelOptions
from wordvane.storage.files import STANDARD_STREAM
from wordvane.text.sources.blocks import END_OF_SENTENCE, END_OF_TOKEN, Block

MEMORY_HEADROOM = 1.5  # counting is slow at its minimum, so -S is raised to this multiple
SIZE_UNITS = "bKMGTPEZY"
PLAIN_SEPARATORS = bytes.maketrans(b"\t\r", b" \n")
TO_TOKENS = bytes.maketrans(b"\n ", END_OF_SENTENCE + END_OF_TOKEN)
MARKER = re.compile(rb"<(?<![^ \n]<)(?:/?s|unk)>(?![^ \n])")

_TUNING = "it tunes lmplz's own sorting and changes no model; leave it out"
REFUSED = {
    "--minimum_block": _TUNING,
    "--sort_block": _TUNING,
    "--block_count": _TUNING,
    "--vocab_estimate": _TUNING,
    "--limit_vocab_file": "close the vocabulary with `wordvane lm train --vocabulary`, "
    "or restrict the model with `wordvane lm prune --vocabulary`",
    "--intermediate": "to interpolate models, use `wordvane lm mix`",
    "--renumber": "it changes only the order of the lines; leave it out",
    "--verbose_header": "it adds only comments; leave it out",
    "--collapse_values": "the model always has probabilities and back-offs",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WordvaneError(f"{message}; `wordvane lmplz --help` lists the flags")


def parser() -> argparse.ArgumentParser:
    flags = _Parser(
        "wordvane lmplz",
        description="Estimates a Kneser-Ney model from tokenised text, and writes it as ARPA.",
        add_help=False,
    )
    add = flags.add_argument
    add("corpus", nargs="?", help="the same as --text")
    add("-o", "--order", type=int, required=True, help="the n of the n-grams")
    add("--text", help="a file to read; by default, standard input")
    add("--arpa", default=STANDARD_STREAM, help="a file to write; by default, standard output")
    add("-S", "--memory", help="the most memory to use, as in 4G or 50%%; a plain number is KiB")
    add("-T", "--temp_prefix", help="the folder for what does not fit in memory")
    add("--prune", nargs="+", default=[], metavar="N", help="counts to drop, as in 0 0 1")
    add(
        "--discount_fallback",
        nargs="*",
        default=[],
        metavar="D",
        help="the discounts of an order that has too few rare n-grams; by default 0.5 1 1.5",
    )
    add("--skip_symbols", action="store_true", help="take <s>, </s> and <unk> for spaces")
    add("--interpolate_unigrams", nargs="?", default="1", const="1", help="can only be 1")
    add("--vocab_pad", type=int, default=0, help="can only be 0")
    add("--encoding", default="utf-8", help="the encoding of the text; lmplz has no such flag")
    add(
        "--overwrite", action="store_true", help="replace --arpa even if it is not a language model"
    )
    for flag in REFUSED:
        add(flag, nargs="?", const="", help=argparse.SUPPRESS)
    return flags


def run(arguments: Sequence[str]) -> None:
    from wordvane.lm.counting.discounts import FALLBACK
    from wordvane.lm.counting.estimation import estimate
    from wordvane.progress import showing_progress
    from wordvane.storage.formats import LANGUAGE_MODEL
    from wordvane.storage.overwriting import check_output
    from wordvane.storage.scratch import least_memory, limit_memory
    from wordvane.text.encode.id_stream import encode

    flags = _parsed(arguments)
    settings = TrainLanguageModelOptions(
        order=flags.order,
        prune=flags.prune,
        encoding=flags.encoding,
        temporary_folder=_folder(flags.temp_prefix),
    )
    memory: float | None = None if flags.memory is None else _bytes(flags.memory)
    # Up to three are given, and the last serves for the rest.
    discounts = (*flags.discount_fallback, *flags.discount_fallback[-1:] * 2)[:3] or FALLBACK
    check_output(flags.arpa, flags.text, kind=LANGUAGE_MODEL, overwrite=flags.overwrite)
    with limit_memory(None, settings.temporary_folder), showing_progress(None):
        blocks = _blocks(flags.text, settings.encoding, flags.skip_symbols)
        corpus = encode(blocks, None, settings.threads)
        if memory is not None:  # lmplz's limit leaves out the program and the vocabulary
            memory = max(memory, MEMORY_HEADROOM * least_memory(len(corpus.types), len(corpus.ids)))
        with limit_memory(memory):
            model = estimate(corpus, settings, discounts)
            model.with_tokenizer("whitespace").write_arpa(flags.arpa)


def _parsed(arguments: Sequence[str]) -> argparse.Namespace:
    flags = parser().parse_args(arguments)
    for flag, advice in REFUSED.items():
        if getattr(flags, flag.removeprefix("--")) is not None:
            raise WordvaneError(f"{flag} is not supported: {advice}")
    if flags.interpolate_unigrams.lower() not in ("1", "true", "yes", "on"):
        raise WordvaneError("--interpolate_unigrams can only be 1: unigrams always are")
    if flags.vocab_pad:
        raise WordvaneError(
            "--vocab_pad can only be 0; for models of one vocabulary, "
            "use `wordvane lm train --vocabulary`"
        )
    texts = [name for name in (flags.text, flags.corpus) if name is not None]
    flags.prune = _numbers("--prune", flags.prune, int, texts)
    flags.discount_fallback = _numbers("--discount_fallback", flags.discount_fallback, float, texts)
    if any(flags.prune[:1]):
        raise WordvaneError(
            "--prune must start with 0; to drop rare words, use `wordvane lm train --min-count`"
        )
    discounts = flags.discount_fallback
    if len(discounts) > 3 or not all(0 < each <= at for at, each in enumerate(discounts, 1)):
        raise WordvaneError(
            "--discount_fallback takes up to three numbers above 0, and at most 1, 2 and 3"
        )
    if len(texts) > 1:
        raise WordvaneError(f"both {texts[0]} and {texts[1]} are given as the text; give one")
    flags.text = texts[0] if texts else STANDARD_STREAM
    return flags


def _numbers(flag: str, values: list[str], kind: Any, texts: list[str]) -> list[Any]:
    """The numbers after a flag. A last value that is not a number is added to `texts`."""
    if values and not re.fullmatch(r"[\d.+-]+", values[-1]):
        texts.append(values.pop())
    try:
        return list(map(kind, values))
    except ValueError:
        raise WordvaneError(f"{flag} is {' '.join(values)}; give counts or discounts") from None


def _bytes(size: str) -> int:
    """A size in the notation of GNU sort, such as 4G or 50%."""
    if not (match := re.fullmatch(rf"(\d+\.?\d*)([{SIZE_UNITS}%]?)", size, re.IGNORECASE)):
        raise WordvaneError(f"-S is {size!r}; give a size such as 4G, 500M or 50%")
    if match[2] == "%":
        return int(float(match[1]) / 100 * usable_memory())
    return int(float(match[1]) * 1024 ** SIZE_UNITS.upper().index(match[2].upper() or "K"))


def _folder(prefix: str | None) -> Path | None:
    """lmplz also takes the start of a file's name."""
    if prefix is None:
        return None
    return (
        Path(prefix)
        if Path(prefix).is_dir() or prefix.endswith(("/", os.sep))
        else Path(prefix).parent
    )


def _blocks(location: str, encoding: str, skip_symbols: bool) -> Iterator[Block]:
    """Tokens end at a space, a tab or a stray carriage return. An empty line is a sentence too."""
    from wordvane.storage.reader import open_inputs
    from wordvane.text.sources.blocks import count_byte
    from wordvane.text.sources.lines import utf8_chunks, whole_lines, without_returns

    for file in open_inputs(location):
        chunks = without_returns(utf8_chunks(file, file.name, encoding))
        line = 1
        for data in whole_lines((each.translate(PLAIN_SEPARATORS) for each in chunks), file.name):
            if skip_symbols:
                data = MARKER.sub(b"", data)
            elif found := MARKER.search(data):
                line += data.count(b"\n", 0, found.start())
                raise WordvaneError(
                    f"{file.name}, line {line:,}: holds {found[0].decode()}, which lmplz refuses; "
                    "pass --skip_symbols to drop it, or use `wordvane lm train`, which reads it"
                )
            line += count_byte(data, b"\n")
            data = re.sub(rb"\n *(?=\n)", b"\n" + MARKERS[END].encode(), b"\n" + data)[1:]
            yield Block(data.translate(TO_TOKENS), is_text=False)
