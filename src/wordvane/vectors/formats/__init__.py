"""Other tools' vector files, one module a format."""
