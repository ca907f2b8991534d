"""From blocks of text to the id stream: scan for tokens, intern them, write their ids."""
