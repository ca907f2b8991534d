import pytest

from wordvane import WordvaneError
from wordvane.lm.model import check_destination


@pytest.mark.parametrize("source", ["train.lm", "*.lm", "."])
def test_an_input_is_never_the_destination(tmp_path, source):
    (tmp_path / "train.lm").write_text("a b\n")
    check_destination(tmp_path / "model.lm", inputs=[str(tmp_path / source)])
    with pytest.raises(WordvaneError, match="input too"):
        check_destination(tmp_path / "train.lm", inputs=[str(tmp_path / source)])
