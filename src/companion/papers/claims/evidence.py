"""The studies that the primer's claims rest on."""

from typing import NamedTuple

from companion.papers.claims.claim import Evidence
from companion.papers.expansion import Study, across
from companion.papers.primer import studies

#: The rows of the primer's Table 1.
PRIMER_PAIRS = (
    *((name, attribute) for name in ("papila", "ham10000") for attribute in ("sex", "age")),
    ("fitzpatrick17k", "skin"),
    *((name, each) for name in ("chexpert_demographics", "mimic_cxr") for each in ("age", "race", "sex")),
)


def _on(study: Study, pairs, **fixed) -> Study:
    return across(study, [{"dataset": name, "attribute": each} for name, each in pairs], **fixed)


class Primer(NamedTuple):
    """One of the primer's experiments: on its own pairs, on the dial, and on our pairs."""

    paper: Evidence
    dial: Evidence
    pairs: Evidence


def _primer(study: Study, seeds: int) -> Primer:
    name = study.__name__
    return Primer(
        Evidence(
            name, "The primer's 11 pairs, fine-tuned", _on(study, PRIMER_PAIRS, seeds=seeds, mode="finetune")
        ),
        Evidence(
            name,
            "Tinted digits with a separability dial",
            across(study, [{"dial": dial} for dial in studies.DIAL]),
        ),
        Evidence(name, "HAM10000 and an NIH sample, frozen features", _on(study, studies.PAIRS)),
    )


SEPARABILITY = _primer(studies.separability, 10)
UNDERDIAGNOSIS = _primer(studies.underdiagnosis, 10)
FAIR_REPRESENTATIONS = _primer(studies.fair_representations, 3)
SMALL_CROPS = Evidence(
    "separability",
    "HAM10000, fine-tuned on small crops",
    _on(studies.finetuned_separability, [("ham10000", "sex"), ("ham10000", "age")]),
)
