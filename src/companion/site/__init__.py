"""The book's machinery: parameters, executing chapters, and making the site."""


class BuildError(RuntimeError):
    """A fault in the book itself: a failing cell, a missing value or a broken reference."""
