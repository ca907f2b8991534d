"""The functions that a program starts from."""
