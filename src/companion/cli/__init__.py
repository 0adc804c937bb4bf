"""The `companion` program. This package parses arguments and prints; the work is done elsewhere."""

import gc
import sys
import traceback

import typer

from companion.cli.advice import advise, audit
from companion.cli.book import build, claims, kl, run
from companion.cli.studies import predict, record, sweep, verify
from companion.errors import UserError
from companion.site import BuildError

app = typer.Typer(
    help="An executable book on subgroups and dataset bias, and advice on your own data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (build, run, kl, sweep, predict, claims, verify, advise, audit, record):
    app.command(add_help_option=command is not run)(command)  # run's own --help lists a chapter's parameters


def main() -> None:
    gc.set_threshold(100_000)  # by default, collections take a fifth of the time that imports do
    try:
        app()
    except (UserError, BuildError) as problem:
        print(f"Error: {problem}", file=sys.stderr)
        sys.exit(2 if isinstance(problem, UserError) else 1)
    except ModuleNotFoundError as absent:
        library = (absent.name or "companion").partition(".")[0]
        modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(absent.__traceback__))
        if library == "companion" or "companion.plugins" in modules:  # there, a reader's file lacks it
            raise
        fix = "Install companion with all its dependencies, by `pip install .` in its checkout."
        print(f"Error: This command needs {library}, which is not installed. {fix}", file=sys.stderr)
        sys.exit(2)
