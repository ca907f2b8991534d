"""What `Word2Vec.train` tells of its progress."""

from typing import Any


class CallbackAny2Vec:
    """Override any of these. The model may be queried, changed or saved in each."""

    def on_train_begin(self, model: Any) -> None:
        """Before the first epoch."""

    def on_epoch_begin(self, model: Any) -> None:
        """Before each epoch."""

    def on_epoch_end(self, model: Any) -> None:
        """After each epoch."""

    def on_train_end(self, model: Any) -> None:
        """After the last epoch."""
