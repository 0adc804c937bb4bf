"""Moved to `companion.writing`."""

from companion.writing import TABLE_SUFFIXES, check_destination, write, write_table  # noqa: F401
