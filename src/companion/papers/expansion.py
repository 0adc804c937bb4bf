"""One study, repeated over data sets, pairs or the settings of a dial."""

from collections.abc import Mapping, Sequence
from typing import Any

from companion.site.scope import Study
from companion.studies.spec import RunSpec

__all__ = ["Study", "repeated"]


def repeated(study: Study, places: Sequence[Mapping[str, Any]], **fixed: Any) -> Study:
    """The study whose runs are those of `study` at each of `places`, in their order.

    Args:
        study: The study to repeat.
        places: The keywords of each repeat, such as `{"dataset": "ham10000", "attribute": "sex"}`.
        **fixed: Keywords for every repeat. The new study's own keywords replace them, unless they are None.

    >>> twice = repeated(lambda dial, seeds: [(dial, seeds)], [{"dial": 0}, {"dial": 1}], seeds=3)
    >>> twice(seeds=None), twice(seeds=5)
    ([(0, 3), (1, 3)], [(0, 5), (1, 5)])
    """

    def everywhere(**asked: Any) -> list[RunSpec]:
        settings = fixed | {name: value for name, value in asked.items() if value is not None}
        return [spec for place in places for spec in study(**{**settings, **place})]

    return everywhere
