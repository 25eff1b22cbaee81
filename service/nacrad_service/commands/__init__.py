"""The service's commands import their work when they run, so that help comes at once."""

from typer import Typer

from nacrad_service.commands import administration, cases, clinical, serving

app = Typer()
app.add_typer(serving.app)
app.add_typer(cases.app, name="cases")
app.add_typer(clinical.app, name="clinical")
app.add_typer(administration.app)
