"""The prose that every Python carries: its library's docstrings, comments and help topics."""

import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

# Tests, generated tables and other people's packages; not every Python has the same of those.
SKIPPED_FOLDERS = {"encodings", "idle_test", "pydoc_data", "site-packages", "test", "tests"}
DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
COMMENT = re.compile(r"(?m)(?:^[ \t]*#.*\n)+")
PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
PLAIN_WORD = re.compile(r"""(?<!\S)["'(*]*[A-Za-z][a-z'-]*["')*.,:;]*(?!\S)""")
FEWEST_WORDS = 4
LEAST_PLAIN_SHARE = 0.7  # below this, a paragraph is code or a table


def paragraphs() -> list[str]:
    """Each paragraph once, on one line."""
    found = (
        " ".join(paragraph.split())
        for passage in _passages()
        for paragraph in PARAGRAPH_BREAK.split(passage)
    )
    return list(filter(_is_prose, dict.fromkeys(found)))


def _passages() -> Iterator[str]:
    from pydoc_data.topics import topics

    yield from topics.values()
    for path in _modules(Path(sysconfig.get_path("stdlib"))):
        source = path.read_text("utf-8", errors="replace")
        yield from DOCSTRING.findall(source)
        yield from (comment.replace("#", " ") for comment in COMMENT.findall(source))


def _modules(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py":
            yield path
        elif path.is_dir() and path.name not in SKIPPED_FOLDERS:
            yield from _modules(path)


def _is_prose(paragraph: str) -> bool:
    plain = len(PLAIN_WORD.findall(paragraph))
    return plain >= max(FEWEST_WORDS, LEAST_PLAIN_SHARE * (paragraph.count(" ") + 1))
