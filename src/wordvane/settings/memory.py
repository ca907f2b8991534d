"""The options that bound the memory of counting, converting and pruning."""

import os
import re

from wordvane.errors import WordvaneError
from wordvane.settings.base import Validated, option, settings_class
from wordvane.settings.run import File

UNITS = "", "k", "m", "g", "t"


@settings_class
class MemoryOptions(Validated):
    """How much memory a count model may take while it is made, and where the rest goes."""

    memory: str | None = option(None, also=int | float)
    """Count models: the most memory to use, as in 500M or 4G. By default, half of what is free."""
    temporary_folder: File = None
    """Count models: the folder for what does not fit in `memory`. By default, the system's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory is not None:
            parse_size(self.memory)
        folder = self.temporary_folder
        is_name = isinstance(folder, str | os.PathLike)
        if folder is not None and not (is_name and os.path.isdir(os.path.expanduser(folder))):  # noqa: PTH111, PTH112
            raise WordvaneError(f"temporary_folder is {str(folder)!r}; give a folder that exists")


def parse_size(size: str | float) -> int:
    """The bytes of `500M`, `1.5 GB` or `4GiB`, or of a plain number."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d\d?)?)\s*([kmgt]?)(i?)b?\s*", str(size).lower())
    if not match:
        raise WordvaneError(f"memory is {size!r}; give a size, such as 500M or 4G")
    number, unit, is_binary = match.groups()
    return int(float(number) * (1024 if is_binary else 1000) ** UNITS.index(unit))
