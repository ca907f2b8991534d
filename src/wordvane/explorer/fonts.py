"""Finding installed fonts for the characters of some labels."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from wordvane.errors import WordvaneError

BUNDLED = "DejaVu Sans"
# Parts of the file names of plain Chinese fonts on Linux, macOS and Windows, which are tried first.
PREFERRED = ("notosanscjk", "notosanssc", "sourcehansans", "wqy", "pingfang", "hiragino", "msyh")
ADVICE = (
    "install Noto Sans for that script (for Chinese, Noto Sans CJK: `apt install fonts-noto-cjk`, "
    "or put its file in ~/.fonts)"
)
# A stray emoji should not cost the whole map; a script that cannot be drawn should.
MOST_UNDRAWABLE_SHARE = 0.05

log = logging.getLogger(__name__)


class Fonts(NamedTuple):
    families: list[str]
    drawable: list[bool]
    """For each label, whether those fonts have all of its characters."""


def fonts_for(labels: Sequence[str]) -> Fonts:
    families, missing = list[str](), set("".join(labels))
    for path in _font_files():
        try:
            font = FT2Font(path)
            drawn = {character for character in missing if font.get_char_index(ord(character))}
            # Last Resort has a placeholder for everything.
            if (drawn or not families) and "lastresort" not in _squeezed(font.family_name):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= drawn
        except (OSError, RuntimeError):  # damaged, or made of bitmaps
            continue
        if not missing:
            break
    if lost := [label for label in labels if not missing.isdisjoint(label)]:
        problem = f"no installed font can draw {len(lost):,} of the words, such as {lost[0]}"
        if len(lost) > MOST_UNDRAWABLE_SHARE * len(labels):
            raise WordvaneError(f"{problem}; {ADVICE}")
        log.warning(f"Some dots have no label: {problem}.")
    return Fonts(families, list(map(missing.isdisjoint, labels)))


def _font_files() -> Iterator[str]:
    """Asks the system, since Matplotlib's own list lacks whatever was installed after it."""

    def order(path: str) -> tuple[bool, bool, int, str]:
        name = _squeezed(Path(path).stem)
        return not name.startswith(PREFERRED), "regular" not in name, len(name), path

    yield font_manager.findfont(BUNDLED)
    yield from sorted(font_manager.findSystemFonts(), key=order)


def _squeezed(name: str) -> str:
    return name.lower().replace(" ", "")
