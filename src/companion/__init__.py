"""Subgroups, dataset bias and fair representations: the library behind the book.

Each command of the `companion` program is a function of the same name here.
"""

from importlib import import_module
from typing import Any

# Imported on first use, so that no command pays for another's libraries.
_HOMES = {
    "advise": "companion.advice.advise.ranking",
    "audit": "companion.advice.audit.auditing",
    "build": "companion.site.builder",
    "claims": "companion.papers.judging",
    "kl": "companion.theory.divergence",
    "run": "companion.site.chapters",
    "sweep": "companion.api",
    "verify": "companion.studies.verification",
    "UserError": "companion.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'companion' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
