"""Each package adds its commands to `nacrad` through the `nacrad.commands` entry points.

Modules of commands import their work inside each function, so that help comes at once.
"""

import sys
from importlib.metadata import entry_points
from typing import Annotated

import typer

from nacrad import Refusal, __version__


def _show_version(asked: bool) -> None:
    if asked:
        print(f"nacrad {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Predict the response of breast cancer to neoadjuvant chemotherapy from CT.

    Research software, not a medical device.
    """


def build() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    # Several packages have commands under `nacrad model`.
    model = typer.Typer(help="Verify, import and swap models.", no_args_is_help=True)
    for parent, group in [(app, "nacrad.commands"), (model, "nacrad.model_commands")]:
        for entry in entry_points(group=group):
            parent.add_typer(entry.load())
    app.add_typer(model, name="model")
    return app


def main() -> None:
    try:
        build()(prog_name="nacrad")
    except Refusal as refusal:
        sys.exit(f"Error: {refusal}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'The system reports'}: {error.strerror or error}.")


def finish_batch(failures: list[Refusal]) -> None:
    """List what a batch could not do, after it has done the rest."""
    if failures:
        print(*(f"Error: {failure}" for failure in failures), sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def split_lists(lists: list[str] | None) -> list[str]:
    """Return the items of an option that can be repeated, or hold several with commas between."""
    return [item.strip() for items in lists or () for item in items.split(",") if item.strip()]
