import pytest


@pytest.fixture(scope="package")
def pieces_file(tmp_path_factory):
    """A SentencePiece model that normalises nothing, so that some of its pieces are odd spaces."""
    sentencepiece = pytest.importorskip("sentencepiece")
    path = tmp_path_factory.mktemp("pieces") / "secretname.model"
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["The cat sat, we know.", "the cats\xa0ran 7 改革"] * 9),
            model_writer=file,
            model_type="bpe",
            vocab_size=40,
            normalization_rule_name="identity",
            minloglevel=2,
        )
    return path
