"""The options of the explorer and of plots."""

from collections.abc import Sequence
from typing import Literal

from wordvane.errors import WordvaneError
from wordvane.settings.base import Options, option, settings_class

MAX_MAP_WORDS = 3000
MAX_CLUSTERS = 10


@settings_class
class ServerSettings(Options):
    """Where the explorer listens."""

    host: str = "127.0.0.1"
    """The address to listen on. Whoever can reach it can query the models."""
    port: int | None = option(None, least=0, most=65535)
    """By default 8765, or any free port if that is taken. 0 is any free port."""
    allow_host: str | None = None
    """One more host name that browsers may use for the page, such as a proxy's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.host.strip():
            raise WordvaneError("host is empty; give 127.0.0.1, or 0.0.0.0 to let others in")


@settings_class
class MapSettings(Options):
    """Which words a map shows, and how. By default it shows the most frequent."""

    threads: int = option(1, most=64)
    """Threads for t-SNE."""
    around: str | int | None = None
    """Show this word and its nearest neighbours."""
    words: Sequence[str | int] | None = None
    """Show just these words."""
    size: int | None = option(None, least=1, most=MAX_MAP_WORDS)
    """How many words to show: 500, or 100 around a word."""
    clusters: int | None = option(None, least=1, most=MAX_CLUSTERS)
    """How many k-means clusters colour the words; by default it depends on their number."""
    projection: Literal["tsne", "pca"] | None = None
    """t-SNE keeps neighbours together and PCA keeps directions; PCA under 30 words by default."""
    seed: int = option(1, least=0, most=2**32 - 1)
    """The random seed for k-means."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.words is None:
            return
        words = (self.words,) if isinstance(self.words, str) else tuple(self.words)
        object.__setattr__(self, "words", words)
        if self.around is not None or self.size is not None:
            raise WordvaneError("words names all that the map shows; leave out around and size")
        if not 1 <= len(words) <= MAX_MAP_WORDS:
            raise WordvaneError(f"words has {len(words):,}; give from 1 to {MAX_MAP_WORDS:,}")


@settings_class
class PlotSettings(MapSettings):
    """What a plot shows."""

    kind: Literal["map", "loss"] = "map"
    """A map of words, or the loss curve."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "loss" and self.part(MapSettings) != MapSettings():
            raise WordvaneError("the loss curve takes none of the options of a map")
