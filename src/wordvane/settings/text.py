"""The options for reading text and choosing a vocabulary."""

from dataclasses import dataclass

from wordvane.settings.base import Options, option


@dataclass(frozen=True, kw_only=True)
class TextSettings(Options):
    """How text is read, cut into tokens and counted."""

    min_count: int | None = option(None, least=1)
    """Words seen less often are left out. By default it follows the size of the corpus."""
