"""The list of commands, and how a user's mistake ends a run."""

import contextlib
import errno
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from wordvane.errors import WordvaneError, without_credentials

INTERRUPTED = 130
CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
ALLOCATIONS_PER_COLLECTION = 50_000
NUMBER_LISTS = "--prune", "--weights"
NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e-?\d+)?")

# Named by import path, so that a command loads only what it uses.
COMMANDS: dict[str, tuple[str, str]] = {
    "demo": ("demo:demo", "Train on Python's own documentation and show the result."),
    "train": ("train:train", "Learn word vectors from text."),
    "update": ("update:update", "Train a model on more text."),
    "nearest": ("query:nearest", "List the words closest to a word."),
    "analogy": ("query:analogy", "A is to B as C is to what?"),
    "predict": ("query:predict", "Predict a word from its context, or the context of a word."),
    "evaluate": ("evaluate:evaluate", "Score vectors on analogy and word-pair sets."),
    "compare": ("evaluate:compare", "Show how two sets of vectors differ."),
    "convert": ("convert:convert", "Write vectors in another format."),
    "info": ("info:info", "Describe a model or a vector file."),
    "prepare": ("prepare:prepare", "Read text once, into a corpus that any training can reuse."),
    "phrases": ("prepare:phrases", "Find phrases such as new_york."),
    "explore": ("explore:explore", "Look at models in the browser."),
    "plot": ("explore:plot", "Draw a map of words, or the loss curve."),
    "word2vec": ("compat:word2vec", "Train with the flags of word2vec.c."),
    "lmplz": ("compat:lmplz", "Estimate a language model with the flags of KenLM's lmplz."),
    "lm": ("lm:app", "Train and use language models."),
}

app = App(
    name="wordvane",
    help="Word vectors and n-gram language models for English, Chinese and any other text.",
    default_parameter=Parameter(negative_iterable=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for name, (target, summary) in COMMANDS.items():
    app.command(f"wordvane.cli.{target}", name=name, help=summary)


class _LogPrinter(logging.Handler):
    """Prints each of the library's log messages once, to the current standard error."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        note = without_credentials(record.getMessage())
        if note not in self._printed:
            self._printed.add(note)
            try:
                print(note, file=sys.stderr)
            except OSError:  # nobody is reading the notes any more, but the work must go on
                _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _message(error: Exception) -> str:
    if isinstance(error, UnknownOptionError):
        from wordvane.settings.gensim_names import gensim_advice

        flag = (error.token.keyword or error.token.value).partition("=")[0]
        options = {_as_keyword(name) for each in error.argument_collection for name in each.names}
        if advice := gensim_advice(_as_keyword(flag), options, as_flag=True):
            return f"there is no option {flag}; {advice}"
    return without_credentials(str(error))


def _as_keyword(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def with_lists_ended(arguments: Sequence[str]) -> list[str]:
    """Repeats the flag of `--prune 0 0 1` for each number, so that a file's name can follow."""
    if "lm" not in arguments[:1]:
        return list(arguments)
    ended: list[str] = []
    for argument in arguments:
        if len(ended) > 1 and ended[-2] in NUMBER_LISTS and NUMBER.fullmatch(argument):
            ended.append(ended[-2])
        flag, _, value = argument.partition("=")
        ended += [flag, value] if flag in NUMBER_LISTS and value else [argument]
    return ended


def run(arguments: Sequence[str]) -> int:
    """Runs one command and returns its exit status."""
    library_log, notes = logging.getLogger("wordvane"), _LogPrinter()
    library_log.setLevel(logging.INFO)
    library_log.addHandler(notes)
    try:
        with contextlib.redirect_stdout(sys.stdout):  # undoes `redirect_prints`
            app(with_lists_ended(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (WordvaneError, CycloptsError) as error:
        print("wordvane:", *_message(error).splitlines(), file=sys.stderr)
        return 1 if isinstance(error, WordvaneError) else 2
    except MemoryError as error:
        print("wordvane: out of memory.", error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wordvane: interrupted", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        is_closed_pipe = error.errno in CLOSED_PIPE and error.filename is None
        if not is_closed_pipe and error.errno != errno.ENOSPC:
            raise
        _discard(sys.stdout)  # a closed pipe only means that a reader such as `head` is done
        if error.errno == errno.ENOSPC:
            print("wordvane:", error.strerror, file=sys.stderr)
            return 1
    finally:
        library_log.removeHandler(notes)
    return 0


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Garbage collection during imports and at exit would slow a short run.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
