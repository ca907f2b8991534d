"""The look-up table, its queries and its exchange formats."""
