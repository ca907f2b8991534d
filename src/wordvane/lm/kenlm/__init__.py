"""The binary files of KenLM, queried where they lie."""
