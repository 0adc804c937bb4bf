"""The book's colours. Each has one meaning, and reads on a light and on a dark page.

Colours that share a scale stay apart under colour blindness. Where hues run out, related things share
one and differ in shape, so encode methods and sources by shape as well::

    alt.Color("method:N", scale=palette.METHOD.colours(present))
    alt.Shape("method:N", scale=palette.METHOD.shapes(present))

Leave the colour of text marks unset: the page makes them dark or light.
"""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple

import altair as alt

from companion.methods import METHODS

#: Reference lines, chance, ERM (the reference method), and whatever is only context.
NEUTRAL = "#8b9098"
#: Cells in which the attribute agrees with the label, and those in which it does not.
ALIGNED, CONFLICTING = "#e69f00", "#56b4e9"
#: What this book computed (the default mark colour), and what it quotes from a paper.
OURS, PAPER = "#1f9bb0", "#b07d48"
#: The two groups of an attribute; Group 1 is the one that the bias affects.
GROUP_0, GROUP_1 = "#8f6fe0", "#a8a024"
#: Methods that balance groups by fixed weights, learn the weights, split the head, or hide the group.
BALANCING, ROBUST, SPLIT_HEAD, INVARIANT = "#009e73", "#d55e00", "#3577d4", "#cc79a7"
#: Methods that learn from a first model's errors, and those that correct the last layer or its scores.
SECOND_PASS, LAST_LAYER = "#b39700", "#a463d6"
#: The planted ruler, and real pairs of a data set and an attribute. The digits' dial is `OURS`.
RULER, REAL_PAIR = "#c98a1b", "#d6589f"
#: What holds, and what fails.
HOLDS, FAILS = "#5fb878", "#d6334c"

SOLID, DASHED, DOTTED = (1, 0), (6, 3), (2, 2)

# Five colours and four shapes (a star, an X, an hourglass and a hexagon) make twenty different looks.
_SPARE_COLOURS = ("#b637e6", "#c9b400", "#00b8d9", "#a0522d", "#ff4f9a")
_SPARE_SHAPES = (
    "M0,-1.3L.35,-.49L1.24,-.4L.57,.19L.76,1.05L0,.6L-.76,1.05L-.57,.19L-1.24,-.4L-.35,-.49Z",
    "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z",
    "M-1,-1L1,-1L-1,1L1,1Z",
    "M-1.1,0L-.55,-.95L.55,-.95L1.1,0L.55,.95L-.55,.95Z",
)


class Look(NamedTuple):
    """How one value is drawn."""

    colour: str
    shape: str = "circle"


class Key(dict[str, Look]):
    """The look of each value of one variable. Pass the values present to keep the legend to them.

    A value that has no look, such as a reader's own method, gets a colour and a shape that nothing else has.

    >>> METHOD.colours(["gdro", "erm"]).to_dict()
    {'domain': ['erm', 'gdro'], 'range': ['#8b9098', '#d55e00']}
    """

    def colours(self, present: Iterable[str] | None = None) -> alt.Scale:
        looks = self._only(present)
        return alt.Scale(domain=list(looks), range=[look.colour for look in looks.values()])

    def shapes(self, present: Iterable[str] | None = None) -> alt.Scale:
        looks = self._only(present)
        return alt.Scale(domain=list(looks), range=[look.shape for look in looks.values()])

    def named(self, names: dict[str, str]) -> "Key":
        """The same looks under the names that a chart shows, such as `{"gdro": "gDRO"}`."""
        return Key({names.get(value, value): look for value, look in self.items()})

    def _only(self, present: Iterable[str] | None) -> dict[str, Look]:
        wanted = set(self if present is None else present)
        spare = map(Look, cycle(_SPARE_COLOURS), cycle(_SPARE_SHAPES))
        others = dict(zip(sorted(wanted - set(self)), spare, strict=False))
        return {value: look for value, look in self.items() if value in wanted} | others


ALIGNMENT = Key({"bias-aligned": Look(ALIGNED), "bias-conflicting": Look(CONFLICTING, "square")})
SOURCE = Key({"ours": Look(OURS), "paper (quoted)": Look(PAPER, "diamond")})
GROUP = Key({"Group 0": Look(GROUP_0), "Group 1": Look(GROUP_1, "square")})
PAIR = Key(
    {
        "Planted ruler": Look(RULER, "triangle-up"),
        "Tinted digits": Look(OURS),
        "Real pairs": Look(REAL_PAIR, "square"),
    }
)
METHOD = Key(
    {
        "erm": Look(NEUTRAL, "cross"),
        "resampling": Look(BALANCING),
        "reweighting": Look(BALANCING, "triangle-right"),
        "optimal": Look(BALANCING, "diamond"),
        "subg": Look(BALANCING, "triangle-left"),
        "jtt": Look(SECOND_PASS, "triangle-left"),
        "dfr": Look(LAST_LAYER, "diamond"),
        "logit_adjustment": Look(LAST_LAYER, "triangle-right"),
        "gdro": Look(ROBUST, "square"),
        "domainind": Look(SPLIT_HEAD, "triangle-up"),
        "cfair": Look(INVARIANT, "triangle-down"),
        "adversarial": Look(INVARIANT, "M0,-1L.95,-.31L.59,.81L-.59,.81L-.95,-.31Z"),
        "erasure": Look(INVARIANT, "square"),
    }
)
METHOD_NAMES = {name: info.title for name, info in METHODS.items()}
