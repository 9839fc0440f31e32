"""The entry point: finds the command, and turns failures into messages and exit statuses."""

import gc
import io
import logging
import os
import signal
import sys
import threading
from importlib import import_module
from typing import NoReturn

import click

from alnhdl.errors import CheckFailed, InputError
from alnhdl.progress import log

# Each is `command` in the module of its name. The summaries are here so that --help imports none of them.
COMMANDS = {
    "train": "Train a model on labelled data.",
    "info": "Describe a model and the ports of its core.",
    "eval": "Measure a model on labelled data.",
    "predict": "Print one answer for each row.",
    "report": "Write an HTML page about a model.",
    "export": "Write a model as Verilog or C.",
    "sim": "Check the gateware against the model in a simulator.",
    "prove": "Prove that the parallel core equals the model for every input.",
    "synth": "Synthesize the core, or build a bitstream for a board.",
    "boards": "List the boards.",
    "flash": "Put a model's bitstream on a board.",
    "load": "Send a model to a running board, without synthesis.",
    "run": "Send rows to a board and check its answers.",
    "virtual-board": "Serve a simulated board on a serial port.",
    "lf": "Run a program in Armstrong's lf language.",
}
_ASK_AGAIN_SECONDS = 0.4


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"alnhdl.cli.{cmd_name.replace('-', '_')}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except CheckFailed as error:
            _fail(1, str(error))
        except InputError as error:
            _fail(2, str(error))
        except MemoryError:
            _fail(2, "there is not enough memory for this job; try fewer rows or a smaller model")
        except BrokenPipeError:
            raise  # click leaves quietly
        except OSError as error:
            _fail(2, f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except KeyboardInterrupt:
            _fail(128 + signal.SIGINT, "interrupted")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


def _say(message: str) -> None:
    """Write to standard error. Messages quote users' text, which must not steer the terminal."""
    shown = (char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in message)
    click.echo("".join(shown), err=True)


def _fail(status: int, message: str) -> NoReturn:
    _say(f"Error: {message}")
    sys.exit(status)


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="alnhdl")
@click.option("-q", "--quiet", is_flag=True, help="Print warnings and results, but no progress.")
def cli(quiet: bool) -> None:
    """From labelled data to FPGA gateware."""
    log.handlers = [_Notes()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def _stop(number: int, _frame: object) -> None:
    """Unwind, rather than die: that removes half-written files and stops the tools we started.

    Python drops an exception that is raised inside a finalizer or a callback from C, so ask again soon.
    """
    again = threading.Timer(_ASK_AGAIN_SECONDS, signal.raise_signal, [number])
    again.daemon = True
    again.start()
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt | SystemExit):
        error = error.__context__
    if not error:  # else we are unwinding already
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    try:
        cli(prog_name="alnhdl")
    except SystemExit as leaving:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if leaving.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            os._exit(int(leaving.code))  # a normal exit would wait for the threads that are still at work
        gc.freeze()  # spares the interpreter a last collection
        raise
