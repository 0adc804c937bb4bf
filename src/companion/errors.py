"""The one exception that a user's mistake raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake that the user can mend. The message is one line: the cause, then the fix."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [f"Error: {self}"]


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a misspelt name, with the nearest known one.

    >>> print(unknown("method", "gdor", ["erm", "gdro"]))
    Unknown method 'gdor'. Did you mean 'gdro'? Choose from: erm, gdro.
    """
    spellings = {option.casefold(): option for option in known}
    near = get_close_matches(name.casefold(), spellings, n=1)
    hint = f" Did you mean {spellings[near[0]]!r}?" if near else ""
    return UserError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(spellings.values())}.")
