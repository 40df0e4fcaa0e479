"""The `fedtempo` command. Each command imports what it needs, so that `--help` is instant."""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import FedtempoError, ScenarioError

if TYPE_CHECKING:
    from ..scenarios.schema import Scenario

app = typer.Typer(
    help="Simulate federated learning on a network: time, joules and accuracy from one scenario file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[str, typer.Argument(metavar="SCENARIO", help="A YAML file, or a name from `fedtempo list`.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Use this seed in place of the scenario's.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in protocol.rounds=20. May be repeated."),
]
AllowCode = Annotated[bool, typer.Option("--allow-code", help="Let the scenario run the Python code that it names.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
_MOST_MISTAKES = 100


def _load(source: str, seed: int | None, settings: list[str] | None, allow_code: bool) -> "Scenario":
    from ..scenarios.loader import load
    from ..scenarios.overrides import parse_settings

    return load(
        source, [*parse_settings(settings or ()), *([] if seed is None else [("seed", seed)])], allow_code=allow_code
    )


@app.command()
def run(
    scenario: Source,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a new numbered folder in runs/.")] = None,
    seed: Seed = None,
    settings: Settings = None,
    no_learning: Annotated[bool, typer.Option("--no-learning", help="Time and energy only: train nothing.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the results already in --out.")] = False,
    allow_code: AllowCode = False,
    json: Json = False,
) -> None:
    """Run a scenario and save its results."""
    from ..reports.terminal import run_summary
    from ..studies import folder, result, runs
    from .console import progress_bar, show

    loaded = _load(scenario, seed, settings, allow_code)
    if out:
        folder.check_free(out, overwrite)
    with progress_bar(loaded.name) as progress:
        finished = runs.run(loaded, learning=not no_learning, progress=progress)
        saved = finished.save(out or folder.fresh_folder(loaded.name), overwrite=overwrite)
    if json:
        sys.stdout.write(result.as_json(finished.summary))
    else:
        show(run_summary(finished), "")
    print(f"Results are in {saved}", file=sys.stderr if json else sys.stdout)


@app.command()
def solve(
    scenario: Source, seed: Seed = None, settings: Settings = None, allow_code: AllowCode = False, json: Json = False
) -> None:
    """Print the decisions of a scenario's game, without running it."""
    from ..reports.terminal import decisions_summary
    from ..studies import result, runs
    from .console import progress_bar, show

    loaded = _load(scenario, seed, settings, allow_code)
    with progress_bar(loaded.name):
        decisions = runs.solve(loaded)
    if json:
        sys.stdout.write(result.as_json(decisions))
    else:
        show(decisions_summary(decisions, loaded))


@app.command()
def validate(scenario: Source, seed: Seed = None, settings: Settings = None, allow_code: AllowCode = False) -> None:
    """List every mistake in a scenario."""
    _load(scenario, seed, settings, allow_code)
    print(f"{scenario} is valid.")


@app.command("list")
def list_bundled() -> None:
    """List the bundled scenarios."""
    from ..scenarios import library

    known = library.bundled()
    for name, path in known.items():
        print(f"{name:{max(map(len, known))}}  {library.headline(path)}")


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new file, with or without .yaml.")],
    source: Annotated[str, typer.Option("--from", metavar="SCENARIO", help="What to start from.")] = "fedavg-campus",
) -> None:
    """Start a scenario file from a commented example."""
    from ..scenarios import library

    path = library.copy(name, source)
    print(f"Wrote {path}. Edit it, then: fedtempo run {path}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from ..scenarios.schema import json_schema
    from ..studies.result import as_json

    sys.stdout.write(as_json(json_schema()))


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fedtempo {version('fedtempo')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version and exit.")] = False,
) -> None: ...


def _message(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'the disk'}: {os.strerror(error.errno) if error.errno else error}"
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer devices or rounds, or set `record: totals`."
    if not isinstance(error, ScenarioError):
        return str(error)
    count = len(error.mistakes)
    shown = f", of which the first {_MOST_MISTAKES} are shown" if count > _MOST_MISTAKES else ""
    return "\n".join([*map(str, error.mistakes[:_MOST_MISTAKES]), f"{count:,} mistake{'s' * (count > 1)}{shown}."])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fedtempo")
    except (FedtempoError, OSError, MemoryError) as error:
        print(_message(error), file=sys.stderr)
        sys.exit(2)
