"""Files: the one container format, key tables, and safe reading and writing."""
