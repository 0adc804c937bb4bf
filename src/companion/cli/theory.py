"""`companion kl`."""

from typing import Annotated

import typer

from companion.cli.output import Format, FormatOption, print_table


def kl(
    aligned: Annotated[
        tuple[float, float], typer.Option(help="How often A equals Y, where S is 0 and where S is 1.")
    ] = (0.95, 0.8),
    direction: Annotated[
        str,
        typer.Option(
            metavar="[reported|written]",
            help="KL(test || reweighted), as in the paper's numbers, or the reverse, as in its text.",
        ),
    ] = "reported",
    style: FormatOption = Format.table,
) -> None:
    """Show how far from the unbiased test set each grouping leaves training.

    This is Table 3 of "Subgroups Matter", in nats: resampling weights the groups equally, and gdro has the
    best weights. A rate of 0 or 1 empties a cell, and the divergence is then infinite (null in JSON).
    """
    from companion.theory import divergence

    print_table(divergence.kl(aligned=aligned, direction=direction), style)
