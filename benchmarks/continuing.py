"""`update` and `init` against training on the new text alone, on a split of Wikipedia.

python benchmarks/continuing.py
"""

import copy

import numpy as np
from harness import WORK, corpus, print_header, print_row
from scores import scores, shown

import wordvane

OLD_SHARE = 0.85


def split():
    lines = corpus("en_wikipedia").read_bytes().splitlines(keepends=True)
    cut = int(len(lines) * OLD_SHARE)
    (WORK / "old.txt").write_bytes(b"".join(lines[:cut]))
    (WORK / "new.txt").write_bytes(b"".join(lines[cut:]))
    return wordvane.prepare(WORK / "old.txt"), wordvane.prepare(WORK / "new.txt")


def neighbours_kept(before, after, words):
    """The share of some words' ten nearest old words that are still their ten nearest."""
    old_words = after.subset(before.words)
    pairs = zip(before.nearest_batch(words), old_words.nearest_batch(words), strict=True)
    return (
        np.mean([len({n.word for n in one} & {n.word for n in other}) for one, other in pairs]) / 10
    )


def main():
    old_text, new_text = split()
    old = wordvane.train(old_text)
    lacked = [word for word in old.vectors if word not in new_text.types][:2000]

    def report(name, model):
        kept = (
            f"{neighbours_kept(old.vectors, model.vectors, lacked):.0%}"
            if lacked[0] in model.vectors
            else ""
        )
        print_row(name, f"{len(model.vectors):,}", shown(scores(model.vectors)), kept)

    print_header("Model", "Words", "Quality", "Neighbours kept by words that the new text lacks")
    report("the old text", old)
    report("the old text, another seed", wordvane.train(old_text, seed=2))
    report("the new text alone", wordvane.train(new_text))
    updated = copy.deepcopy(old)
    updated.update(new_text)
    report("`update`", updated)
    report("`init`", wordvane.train(new_text, init=old.vectors))
    report("`init`, `freeze`", wordvane.train(new_text, init=old.vectors, freeze=True))


if __name__ == "__main__":
    main()
