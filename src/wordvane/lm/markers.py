"""The three words that every language model has, and the streams of word ids that models score.

A stream is an int32 array of word ids. Each sentence in it opens with START, or with
NO_CONTEXT where it is scored as a fragment. An opener is never predicted, and no history reaches
back past one. END closes a sentence and is predicted like any word.
"""

MARKERS = ("<unk>", "<s>", "</s>")
UNKNOWN, START, END = range(len(MARKERS))
NO_CONTEXT = -1

# KenLM, Sphinx and Kaldi read this as the unknown word too.
UNKNOWN_IN_CAPITALS = "<UNK>"
