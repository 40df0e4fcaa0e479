"""The commands that read a results folder."""

import re
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import FedtempoError
from .options import Json, Metrics, Overwrite, only_one
from .text import say

Folder = Annotated[Path, typer.Argument(metavar="RUN", help="A results folder.")]
File = Annotated[Path | None, typer.Option(metavar="FILE", help="Default: in the results folder.")]
_LONGEST = 30


def explain(
    run: Folder,
    round_: Annotated[int | None, typer.Option("--round", metavar="N", help="Follow this round step by step.")] = None,
    longest: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=f"List the N longest rounds. Default: {_LONGEST}.")
    ] = None,
    json: Json = False,
) -> None:
    """Say what held a run up, and where its time and energy went."""
    from ..reports.terminal.explanations import explanation, one_round
    from ..studies.saved import opened_run
    from .console import show, show_json

    if longest and (json or round_ is not None):
        raise FedtempoError("--longest shortens the list of rounds, which --json and --round do not show; leave it out")
    with opened_run(run) as results:
        if json:
            show_json(results.explanation.plain(round_))
        elif round_ is None:
            show(explanation(results, longest or _LONGEST))
        else:
            show(one_round(results, round_))


def report(run: Folder, out: File = None, metric: Metrics = None, overwrite: Overwrite = False) -> None:
    """Write a run's or a sweep's report, as one offline HTML file."""
    from ..reports.page import report as reports
    from ..studies.storage.names import REPORT

    path = reports.report(run, metrics=metric or ()).save(out or run / REPORT, overwrite=overwrite or not out)
    say(f"The report is {path}")


def plot(
    run: Folder,
    x: Annotated[list[str], typer.Option("--x", metavar="COLUMN", help="A column, or a key that a sweep varied.")],
    y: Annotated[list[str], typer.Option("--y", metavar="COLUMN", help="A column of the same table.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ends in .svg, .pdf, .png or .html. Default: Y-against-X.pdf.")
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the first that has both columns.")] = None,
    x_title: Annotated[str | None, typer.Option(metavar="TEXT", help="The axis's name; its unit is added.")] = None,
    y_title: Annotated[str | None, typer.Option(metavar="TEXT", help="Likewise.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw one column against another, with a curve for each case."""
    from ..reports.charts import curves, figures

    chart = curves.plot(run, only_one("--x", x), only_one("--y", y), table=table, x_title=x_title, y_title=y_title)
    path = figures.save_figure(chart, out or f"{figures.file_stem(y[0], 'against', x[0])}.pdf", overwrite=overwrite)
    say(f"The figure is {path}")


def trace(
    run: Folder,
    out: File = None,
    rounds: Annotated[str | None, typer.Option(metavar="FIRST..LAST", help="Only these rounds, or one.")] = None,
    devices: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only the first N of each group.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Export a run's steps in the Trace Event format, for Perfetto."""
    from ..reports import trace as traces
    from ..studies.storage.names import TRACE

    span = None if rounds is None else _first_and_last(rounds)
    path = traces.trace(run, out or run / TRACE, rounds=span, devices=devices, overwrite=overwrite or not out)
    say(f"The trace is {path}; open it in Perfetto")


def _first_and_last(rounds: str) -> tuple[int, int]:
    written = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", rounds)
    if not written:
        raise typer.BadParameter("give a round, or a range such as 3..5", param_hint="--rounds")
    first, last = written.groups()
    return int(first), int(last or first)
