"""The `fedtempo` command. Each command imports what it needs, so that `--help` is instant."""

import _thread
import atexit
import gc
import io
import os
import sys
import threading
import traceback
from typing import Annotated

import typer

from ..core.errors import FedtempoError, ScenarioError
from . import files, measuring, reading, reproduce, running, sweeping
from .text import say

app = typer.Typer(
    help="Simulate federated learning on a network: time, joules and accuracy from one scenario file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_MOST_MISTAKES = 100

app.command()(running.run)
app.command()(running.solve)
app.command()(files.validate)
app.command()(sweeping.sweep)
app.command()(sweeping.seek)
app.command()(measuring.compare)
app.command()(measuring.calibrate)
app.command()(reading.explain)
app.command()(reading.report)
app.command()(reading.plot)
app.command()(reading.trace)
app.command()(reproduce.reproduce)
app.command("list")(files.list_bundled)
app.command()(files.new)
app.command()(files.schema)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"fedtempo {version('fedtempo')}")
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
    noun = "mistakes" if count > 1 else "mistake"
    lines = [str(mistake) for mistake in error.mistakes[:_MOST_MISTAKES]]
    return "\n".join([*lines, f"{count:,} {noun}{shown}."])


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception raised in a finalizer or a callback from C, and the compiler is full of those."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def _show_traceback(kind: type[BaseException], error: BaseException, _: object) -> None:
    say("".join(traceback.format_exception(error)).rstrip(), stderr=True)


def _exit_quickly() -> None:
    """Python's last collections walk all objects of the libraries and the compiler, which takes up to a second."""
    if "--allow-code" not in sys.argv:  # a user's class may leave a file for them to close
        atexit.register(gc.freeze)


def main() -> None:
    _exit_quickly()
    sys.unraisablehook = _repeat_lost_interrupt
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fedtempo")
    except (FedtempoError, OSError, MemoryError) as error:
        say(_message(error), stderr=True)
        sys.exit(2)
    finally:
        sys.excepthook = _show_traceback  # only now, as typer sets its own
