"""The `ddcassi` command."""

import logging
import sys
from importlib import import_module

import typer

from .console import Messages, say

# Each is the function of that name in the module of that name under `commands/`.
COMMANDS: tuple[str, ...] = (
    "demo",
    "devices",
    "capture",
    "sweep",
    "calibrate",
    "reconstruct",
    "simulate",
    "evaluate",
    "info",
    "convert",
    "live",
    "view",
    "train",
)

app = typer.Typer(
    help="From a coded-aperture spectral camera to a hyperspectral cube.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command()(getattr(import_module(f".commands.{_name}", __package__), _name))


def main() -> None:
    """Run a command; a user's mistake ends as one sentence on stderr."""
    logger = logging.getLogger("ddcassi")
    logger.handlers = [Messages()]
    logger.setLevel(logging.INFO)
    try:
        app()
    except Exception as error:
        from ..core import DdcassiError

        if not isinstance(error, DdcassiError | OSError):
            raise
        say(f"Error: {error}")
        sys.exit(1)
