"""The names that a language model can be saved under."""

from collections.abc import Iterable
from pathlib import Path

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, check_writable, format_suffix
from wordvane.text.locations import files_at


def names_arpa(path: Location) -> bool:
    return format_suffix(path) in (".arpa", ".lm")


def check_destination(path: Location, *, inputs: Iterable[str] = ()) -> None:
    """Fails now as saving would, or if a file, folder or glob of `inputs` would lose a file.

    Another suffix is likely a slip that would overwrite a text.
    """
    is_ours = Path(path).suffix.lower() == ".wv"
    if not is_ours and not names_arpa(path):
        raise WordvaneError(f"{path}: a language model is saved as .wv, .arpa or .arpa.gz")
    check_writable(path, inputs=[file for name in inputs for file in files_at(name)])
