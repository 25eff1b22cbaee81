"""`nacrad model import`."""

from typer import Typer

app = Typer()
