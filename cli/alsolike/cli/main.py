"""The `alsolike` command. Each subcommand imports what it needs when it runs, so that all of them start quickly."""

import gc
import os
from typing import Annotated

import typer

from alsolike.cli import calls, demo, evaluation, models, serving, training
from alsolike.cli.failures import plain_failures
from alsolike.cli.output import say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (demo, training, serving, calls, evaluation, models):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("alsolike"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Similar items and recommendations from likes, plays or ratings, served over gRPC.

    Every option can also be set in the environment: --data-dir as ALSOLIKE_DATA_DIR, and so on.
    """


def main() -> None:
    # Loading Numba makes a great many lasting objects. Searching them for garbage, on the way in and again on the
    # way out, would take a quarter of a small run.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses them, and they spin once NumPy loads
    try:
        with plain_failures():
            app(prog_name="alsolike")
    finally:
        gc.freeze()
