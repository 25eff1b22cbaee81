"""These are the commands under `nacrad model`. Training adds `import` and `annotate`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from nacrad import Refusal
from nacrad_service.commands.options import AsJson, Config, Data, plain, print_table, shell_user

if TYPE_CHECKING:
    from nacrad_service.operations.model_registry import ModelRegistry

app = Typer()

_HELP = "A bundle's folder or zip; or NAME, NAME:VERSION or checksum of one that is known."
_Bundle = Annotated[str, Argument(help=_HELP)]
_Maybe = Annotated[str | None, Argument(metavar="[BUNDLE]", help=_HELP)]


@contextmanager
def _registry(config: Path | None, data: Path | None, **options: Any) -> Iterator["ModelRegistry"]:
    from nacrad_service.operations.model_registry import ModelRegistry
    from nacrad_service.workers.verification import verify

    with shell_user(config, data, create=True, **options) as user:
        yield ModelRegistry(user, lambda path: verify(path, user.settings))


def _one_of(bundle: str | None, none: bool) -> None:
    if bool(bundle) == none:
        raise Refusal("bad-option", "Name a bundle, or give --none.", "See `nacrad model list`.")


def _say(role: str, model: dict[str, Any] | None, registry: "ModelRegistry") -> None:
    from nacrad.bundle.servable import PHANTOM_NOTICE
    from nacrad_service.store.models import title

    where = registry.folder.root.resolve()
    print(plain(f"The {role} model in {where} is now {title(model) if model else 'none'}."))
    if model and model["demo"]:
        print(PHANTOM_NOTICE, file=sys.stderr)


@app.command("list")
def list_(as_json: AsJson = False, config: Config = None, data: Data = None) -> None:
    """List the models in the data folder, and those that ship with nacrad."""
    from nacrad.bundle.archive import shipped
    from nacrad_service.operations import models

    found = []
    if _has_data(config, data):
        with shell_user(config, data) as user:
            found = models.listing(user)
    included = sorted(path.parent.name for path in shipped("demo").parent.glob("*/manifest.json"))
    if as_json:
        print(json.dumps({"models": found, "shipped": included}))
        return
    print_table(
        ("Role", "Name", "Version", "Checksum", "Best AUC", "Endpoint"),
        (
            [
                *(model["role"], model["name"], model["version"], model["checksum"][:12]),
                f"{max(v['validation']['metrics']['auc']['value'] for v in model['variants']):.2f}",
                f"DEMO: {model['endpoint']}" if model["demo"] else str(model["endpoint"]),
            ]
            for model in found
        ),
    )
    print(f"\nShipped, to activate by name: {', '.join(included)}.")


def _has_data(config: Path | None, data: Path | None) -> bool:
    """A folder that is named must exist; without one, there is just nothing to show."""
    from nacrad_service.settings.settings import Settings

    settings = Settings.load(config, data=data)
    return "data" in settings.model_fields_set or settings.data.exists()


@app.command()
def show(
    bundle: _Maybe = None, as_json: AsJson = False, config: Config = None, data: Data = None
) -> None:
    """Show a model, by default the live one: its validation, and how it fares here."""
    from nacrad.bundle.archive import read_archive
    from nacrad_service.commands.model_text import describe
    from nacrad_service.operations import models
    from nacrad_service.operations.model_registry import summarise

    model = summarise(read_archive(bundle)) if bundle and Path(bundle).exists() else None
    if _has_data(config, data):
        with shell_user(config, data) as user:
            if known := models.find(user, model["checksum"] if model else bundle):
                model = models.with_local_figures(user, known)
    if model is None and bundle is None:
        raise Refusal("no-model", "No model is active.", "Name one; see `nacrad model list`.")
    model = model or summarise(read_archive(bundle or ""))
    print(json.dumps(model) if as_json else "\n".join(map(plain, describe(model))))


@app.command()
def verify(bundle: _Bundle, config: Config = None, data: Data = None) -> None:
    """Replay a bundle's reference cases, from image to probability."""
    from nacrad.bundle.model import Model
    from nacrad.bundle.servable import obstacles
    from nacrad_service.operations import models

    path: str | Path = bundle
    if not Path(bundle).exists() and _has_data(config, data):
        with shell_user(config, data) as user:
            if known := models.find(user, bundle):
                path = models.bundle_of(user, known)
    manifest = Model.load(path).manifest
    print(plain(f"{manifest.name}, version {manifest.version}, reproduces its reference cases."))
    if reasons := obstacles(manifest):
        print(f"It can score tables, but cannot be served: {'; '.join(reasons)}.")


@app.command()
def activate(
    bundle: _Maybe = None,
    none: Annotated[bool, Option("--none", help="Give measurements only.")] = False,
    allow_chance_level: Annotated[
        bool, Option("--allow-chance-level", help="As the service runs with that setting.")
    ] = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Verify a bundle and make it live, for every case that starts from now."""
    _one_of(bundle, none)
    with _registry(config, data, allow_chance_level=allow_chance_level or None) as registry:
        registry.activate(model := registry.obtain(bundle) if bundle else None)
    _say("live", model, registry)


@app.command()
def shadow(
    bundle: _Maybe = None,
    none: Annotated[bool, Option("--none", help="Stop shadowing.")] = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Have a bundle score every case, old and new, without sending anything."""
    _one_of(bundle, none)
    with _registry(config, data) as registry:
        registry.shadow(model := registry.obtain(bundle) if bundle else None)
    _say("shadow", model, registry)


@app.command()
def rollback(config: Config = None, data: Data = None) -> None:
    """Make the model before the live one live again."""
    with _registry(config, data) as registry:
        model = registry.roll_back()
    _say("live", model, registry)
