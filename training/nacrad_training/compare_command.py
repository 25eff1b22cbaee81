"""`nacrad compare`."""

from typer import Typer

app = Typer()
