"""Whatever users have (files, tables, iterables), read as blocks of UTF-8."""
