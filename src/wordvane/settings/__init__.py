"""Every option, with its default, its meaning and its valid range."""
