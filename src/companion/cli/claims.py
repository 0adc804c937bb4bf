"""`companion claims`."""

import gc

from companion.cli.options import Data, Store
from companion.cli.output import Format, FormatOption, emit, print_table


def claims(data: Data = None, store: Store = None, style: FormatOption = Format.table) -> None:
    """Judge every claim of both papers by its rule, on the runs that exist. Nothing is trained.

    Intervals are 95%. A claim that lacks any of its runs is "not run". A stand-in's verdict is about the
    stand-in, and says nothing of the paper's own data.
    """
    gc.disable()  # it would take a tenth of the time, to free next to nothing
    try:
        from companion.papers import judging

        table = judging.claims(data=data, store=store)
    finally:
        gc.enable()
    if style is Format.table:
        emit(judging.as_text(table))
    else:
        print_table(table, style)
