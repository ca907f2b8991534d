"""Reading lines as they come, for commands that answer each one."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from wordvane.text.decoding import lines_of, utf8_chunks, whole_lines
from wordvane.text.locations import STANDARD_INPUT, opened, unpacked


def arriving_lines(location: str, encoding: str) -> Iterator[list[str]]:
    """Every line of a file or of standard input, blank ones too, in batches as they arrive."""
    with opened(location) as (name, raw):
        stream: Any = unpacked(name, raw)
        if location == STANDARD_INPUT:  # `read` waits for a whole block; the sender may not
            stream = SimpleNamespace(read=stream.read1)
        yield from map(lines_of, whole_lines(utf8_chunks(stream, name, encoding)))
