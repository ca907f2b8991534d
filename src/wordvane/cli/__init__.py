"""The command line. It parses, calls the Python interface, and prints."""
