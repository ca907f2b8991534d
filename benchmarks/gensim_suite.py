"""Runs the installed gensim's own tests against wordvane.compat.gensim.

    python benchmarks/gensim_suite.py [PART_OF_A_NAME]

Nothing is copied: gensim's modules are replaced by the adapter's before its tests import them.
The exit status is 1 if a test fails that is not listed below, or if a listed one passes.
"""

import contextlib
import fnmatch
import importlib
import logging
import sys
import tempfile
import types
import unittest
from collections import defaultdict

import gensim.models
import gensim.test.utils

from wordvane.compat.gensim import models

MODULES = ("word2vec", "keyedvectors", "phrases")

LIFTED = "expects a limitation that is lifted"
EXPECTED_FAILURES = {
    "pickles a function": ["TestFrozenPhrasesPersistence.test_save_load_custom_scorer"],
    "uses gensim's internals": [
        "test_load_old_model",
        "test_load_old_model_separates",
        "test_total_word_count",
        "test_max_final_vocab",
        "TestWord2VecModel.test_vocab",
        "TestPhraseAnalysis.*",
        "LoadWord2VecFormatTest.*",
    ],
    "expects gensim's log wording": ["test_*_warning", "test_train_hs_and_neg"],
    LIFTED: [
        "test_prune_vocab",
        "test_file_should_not_be_compressed",
        "test_load_model_and_vocab_file_strict",
        "TestPhrasesModel.test_export_phrases",
    ],
}
# gensim ignores similarity_function, and this expects so. Its tiny model may hide the difference.
EITHER_WAY = {"TestWord2VecModel.test_evaluate_word_analogies": LIFTED}
# These would pass, and say nothing about the adapter.
NOT_RUN = ["test_cython_line_sentence_*", "test_word2vec_stand_alone_script"]


def replace_modules():
    # The tests import these two by name. One makes random data; the other is a private class.
    extras = {
        "pseudorandom_weak_vector": gensim.models.keyedvectors.pseudorandom_weak_vector,
        "_PhrasesTransformation": object,
    }
    for name in MODULES:
        alias = types.ModuleType(f"gensim.models.{name}")
        vars(alias).update(vars(getattr(models, name)) | extras)
        sys.modules[f"gensim.models.{name}"] = alias
        setattr(gensim.models, name, alias)
    for name in ("Word2Vec", "KeyedVectors", "Phrases"):
        setattr(gensim.models, name, getattr(models, name))


def all_tests():
    for name in MODULES:
        module = importlib.import_module(f"gensim.test.test_{name}")
        # gensim's wmdistance needs the POT package, and the adapter's does not.
        for test in vars(getattr(module, "TestWMD", object)).values():
            if hasattr(test, "__unittest_skip__"):
                setattr(module.TestWMD, test.__name__, test.__wrapped__)
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            yield from suite


def matches(name, patterns):
    return any(fnmatch.fnmatchcase(name, f"*{pattern}") for pattern in patterns)


def verdict(name, test):
    """A heading for the test, and what went wrong if that is a surprise."""
    if matches(name, NOT_RUN):
        return "not run: it never reaches the adapter", None
    result = unittest.TestResult()
    test.run(result)
    if result.skipped:
        return f"skipped by gensim: {result.skipped[0][1]}", None
    reason = next((why for why, names in EXPECTED_FAILURES.items() if matches(name, names)), None)
    if result.wasSuccessful():
        return ("PASSES, BUT IS LISTED", reason) if reason else ("passes", None)
    reason = EITHER_WAY.get(name, reason)
    return (reason, None) if reason else ("FAILS", (result.errors + result.failures)[0][1])


def main(wanted=""):
    replace_modules()
    logging.getLogger().addHandler(logging.NullHandler())
    outcomes, surprises = defaultdict(list), 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for test in all_tests():
            name = ".".join(test.id().split(".")[-2:])
            if wanted in name:
                heading, surprise = verdict(name, test)
                outcomes[heading].append(name)
                if surprise:
                    surprises += 1
                    print(f"{name}: {heading}\n{surprise}", flush=True)
    total, passed = sum(map(len, outcomes.values())), outcomes.pop("passes", [])
    print(f"{len(passed)} of {total} tests pass.")
    for heading, names in sorted(outcomes.items()):
        print(f"\n{heading} ({len(names)})", *names, sep="\n  ")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
