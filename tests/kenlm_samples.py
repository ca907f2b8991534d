"""Small random models, and what KenLM's build_binary makes of them.

`python tests/kenlm_samples.py` writes the files of STORED again; it needs build_binary.
"""

import random
import subprocess
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent / "lm" / "kenlm" / "files"
WORDS = ["a", "b", "cd", "efg", "7", "雪橇", "eight_by", "a_word_of_many_bytes", "Z"]
# Each file's options for `arpa_text`, and for build_binary.
STORED = {
    "probing_2": ({"order": 2}, "probing"),
    "probing_6": ({"order": 6, "pruned": True}, "-p 2 probing"),
    "probing_full": ({"order": 3}, "-p 1.01 probing"),
    "probing_rest": ({"order": 3}, "-r LOWER probing"),
    "probing_unspelt": ({"order": 4, "unknown": False}, "-v probing"),
    "probing_two_ends": ({"order": 3, "extra": [b"</s>", b"caf\xe9"]}, "probing"),
    "trie_2": ({"order": 2}, "-q 3 -a 8 trie"),
    "trie_3": ({"order": 3, "unknown": False}, "trie"),
    "trie_4": ({"order": 4, "pruned": True}, "-a 255 trie"),
    "trie_5": ({"order": 5}, "-q 5 -b 2 -a 1 trie"),
    "trie_6": ({"order": 6, "pruned": True}, "-q 4 -b 7 -a 22 trie"),
    "trie_one_bit": ({"order": 5}, "-q 2 -b 1 trie"),
    "trie_unspelt": ({"order": 3}, "-v -q 6 trie"),
    "trie_two_ends": ({"order": 3, "extra": [b"</s>", b"caf\xe9"]}, "trie"),
}


def sentences(count, seed, words=WORDS):
    """Those of seed 0 are in the models. Others share many of their n-grams, but not all."""
    draw, weights = random.Random(seed), [1 / rank for rank in range(1, len(words) + 1)]
    return [draw.choices(words, weights, k=draw.randrange(9)) for _ in range(count)]


def arpa_text(order, pruned=False, unknown=True, extra=(), count=14, words=WORDS):
    """`pruned` leaves out n-grams with which longer ones end, as SRILM does."""
    draw = random.Random(order)
    marked = [("<s>", *each, "</s>") for each in sentences(count, 0, words)]
    tables = [
        {each[at : at + length] for each in marked for at in range(len(each) - length + 1)}
        for length in range(1, order + 1)
    ]
    tables[0] |= {(word,) for word in [*words, *["<unk>"] * unknown]}
    for length in range(order - 1, 1, -1) if pruned else ():
        tables[length] = {each for each in sorted(tables[length]) if draw.random() < 0.7} | {
            each[:-1] for table in tables[length + 1 : length + 2] for each in table
        }
    sections = []
    for length, table in enumerate(tables, 1):
        lines = []
        for ngram in sorted(table):
            backoff = f"\t{draw.uniform(-0.9, 0.05):.4f}" * (length < order and draw.random() < 0.7)
            lines.append(f"{draw.uniform(-3, -0.4):.4f}\t{' '.join(ngram)}{backoff}".encode())
        sections.append(lines)
    sections[0] += [b"-1.5\t%b\t-0.25" % word for word in extra]
    text = [b"\\data\\", *(b"ngram %d=%d" % (at, len(each)) for at, each in enumerate(sections, 1))]
    for length, lines in enumerate(sections, 1):
        text += b"", b"\\%d-grams:" % length, *lines
    return b"\n".join([*text, b"", b"\\end\\", b""])


def build(path, model, options):
    with tempfile.TemporaryDirectory() as folder:
        orders = range(1, model["order"] + 1)
        *lower, source = sources = [Path(folder, f"{order}.arpa") for order in orders]
        for order, each in zip(orders, sources, strict=True):
            each.write_bytes(arpa_text(**model | {"order": order}))
        flags = [" ".join(map(str, lower)) if each == "LOWER" else each for each in options.split()]
        command = ["build_binary", "-S", "2M", *flags, source, path]
        subprocess.run(command, check=True, capture_output=True)
    return path


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, recipe in STORED.items():
        build(FOLDER / f"{name}.klm", *recipe)
