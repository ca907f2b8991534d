"""word2vec's vocabulary file: a word and a whole number on each line."""

import codecs
from collections.abc import Iterable
from typing import BinaryIO

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, open_input
from wordvane.storage.keys import Key

MAX_DIGITS = 18


def read_counts(
    location: Location, encoding: str = "utf-8", undecodable: str = "backslashreplace"
) -> dict[Key, int]:
    """The counts of a word that is listed twice add up."""
    counts: dict[Key, int] = {}
    with open_input(location) as stream:
        lines = stream.read().removeprefix(codecs.BOM_UTF8).splitlines()
    for number, line in enumerate(lines, 1):
        if not (fields := line.split()):
            continue
        if len(fields) != 2 or not fields[1].isdigit() or len(fields[1]) > MAX_DIGITS:
            shown = line[:60].decode(encoding, "replace")
            raise WordvaneError(
                f"{location}, line {number:,}: expected a word and its count; found {shown!r}"
            )
        word = fields[0].decode(encoding, undecodable)
        counts[word] = counts.get(word, 0) + int(fields[1])
    return counts


def write_counts(file: BinaryIO, keys: Iterable[bytes], counts: Iterable[int]) -> None:
    file.writelines(map(b"%b %d\n".__mod__, zip(keys, counts, strict=True)))
