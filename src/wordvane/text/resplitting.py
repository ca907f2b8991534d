"""Splitting the unknown tokens of raw text into the words of a model of tokenised text."""

import re
from collections.abc import Callable

from wordvane.text.cutting import HAN

IsKnown = Callable[[str], bool]

OPENERS, CLOSERS = "\"'“‘«([¿¡", "\"'”’»)].,;:!?…"
MOST_MARKS = 8
LONGEST_CHINESE_WORD = 16
FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}

# Each mark comes before the look behind it, so that `re` can skip to it. A full stop before a
# word in lower case belongs to an abbreviation, which tokenised text has too.
any_mark = re.compile(f"[{re.escape(OPENERS + CLOSERS)}]").search
_clinging_mark = re.compile(
    rf"[{re.escape(CLOSERS)}](?<=\w.)(?:(?<=['’])|(?<!\.)(?!\w)|(?!\w| +[^A-Z\s]))"
).search
_lone_mark = re.compile(r"[.,;:!?](?<!\S.)(?!\S)").search
_with_clitic = re.compile(r"(\w+?)(n't|'[a-z]{1,2})").fullmatch


def is_raw_prose(line: str) -> bool:
    """Whether punctuation clings to a word, in a line that shows no sign of being tokenised."""
    if "<unk>" in line or not _clinging_mark(line):
        return False
    return " n't" not in line and not _lone_mark(line)


def part_punctuation(token: str, is_known: IsKnown) -> list[str]:
    """`(mr.),` gives `( mr. ) ,` and `don't` gives `do n't`, less the marks that are unknown."""
    before: list[str] = []
    after: list[str] = []
    while len(token) > 1 and not is_known(token) and len(before + after) < MOST_MARKS:
        if token[0] in OPENERS:
            before, token = [*before, token[0]], token[1:]
        elif token[-1] in CLOSERS:
            token, after = token[:-1], [token[-1], *after]
        else:
            break
    words = [token]
    if not is_known(token):
        plain = token.replace("’", "'")
        if is_known(plain):
            words = [plain]
        elif (match := _with_clitic(plain)) and is_known(match[2]):
            words = list(match.groups())
    return [*filter(is_known, before), *words, *filter(is_known, after)]


def split_han(token: str, is_known: IsKnown) -> list[str]:
    """The fewest known words that spell a Chinese token; the token itself if none do."""
    if is_known(token):
        return [token]
    if is_known(wide := token.translate(FULL_WIDTH)):  # as newspapers print digits and letters
        return [wide]
    if len(token) > LONGEST_CHINESE_WORD or not re.fullmatch(f"[{HAN}]+", token):
        return [token]
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(token) + 1):
        ways = [[*words, token[at:end]] for at, words in best.items() if is_known(token[at:end])]
        if ways:
            best[end] = min(ways, key=len)
    return best.get(len(token), [token])
