"""Subgroups, dataset bias and fair representations: the library behind the book.

Each command of the `companion` program is a function of the same name here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "UserError",
    "advise",
    "audit",
    "build",
    "claims",
    "kl",
    "predict",
    "run",
    "sweep",
    "table_dataset",
    "verify",
]

# Imported on first use, so that no command pays for another's libraries.
_HOMES = {
    "advise": "companion.advice.advise.ranking",
    "audit": "companion.advice.audit.auditing",
    "build": "companion.site.builder",
    "claims": "companion.papers.judging",
    "kl": "companion.theory.divergence",
    "predict": "companion.advice.predict.predicting",
    "run": "companion.site.builder",
    "sweep": "companion.api",
    "table_dataset": "companion.advice.trial.reading",
    "UserError": "companion.errors",
    "verify": "companion.studies.verification",
}

if TYPE_CHECKING:
    from companion.advice.advise.ranking import advise
    from companion.advice.audit.auditing import audit
    from companion.advice.predict.predicting import predict
    from companion.advice.trial.reading import table_dataset
    from companion.api import sweep
    from companion.errors import UserError
    from companion.papers.judging import claims
    from companion.site.builder import build, run
    from companion.studies.verification import verify
    from companion.theory.divergence import kl
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'companion' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
