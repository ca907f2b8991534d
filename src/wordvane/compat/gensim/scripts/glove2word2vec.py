"""GloVe's text format to word2vec's, as many programs convert it before loading."""

from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.storage.files import Location


def glove2word2vec(glove_input_file: Location, word2vec_output_file: Location) -> tuple[int, int]:
    """Returns the number of vectors and of dimensions."""
    vectors = KeyedVectors.load_word2vec_format(glove_input_file)
    vectors.save_word2vec_format(word2vec_output_file)
    return len(vectors), vectors.vector_size
