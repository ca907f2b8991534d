"""Reading lines as they come, for commands that answer each one."""

import os
from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace
from typing import Any

from wordvane.text.decoding import lines_of, utf8_chunks, whole_lines
from wordvane.text.locations import STANDARD_INPUT, opened, unpacked

FILE_BLOCKS = 8  # nobody is waiting to write the rest of a file, and threads need long batches


def arriving_lines(location: str, encoding: str) -> Iterator[list[str]]:
    """Every line of a file or of standard input, blank ones too, in batches as they arrive."""
    with opened(location) as (name, raw):
        stream: Any = unpacked(name, raw)
        if location == STANDARD_INPUT:  # `read` waits for a whole block; the sender may not
            stream = SimpleNamespace(read=stream.read1)
        blocks = whole_lines(utf8_chunks(stream, name, encoding))
        at_once = FILE_BLOCKS if os.path.isfile(location) else 1  # noqa: PTH113 (it may be a URL)
        while some := list(islice(blocks, at_once)):
            yield [line for block in some for line in lines_of(block)]
