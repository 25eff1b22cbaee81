"""`nacrad demo`, `nacrad serve` and `nacrad predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from nacrad import Refusal
from nacrad.cli import finish_batch

app = Typer()

_Config = Annotated[Path | None, Option(help="A YAML file of settings.")]
_Model = Annotated[
    str | None,
    Option(metavar="BUNDLE", help="A bundle's folder or zip, or `demo`. Default: measure only."),
]
_AllowChance = Annotated[
    bool,
    Option(
        "--allow-chance-level", help="Also use variants that did not beat chance in validation."
    ),
]


@app.command()
def demo(
    once: Annotated[bool, Option("--once", help="Exit after the first report.")] = False,
) -> None:
    """Run the service with a stand-in PACS and a phantom study."""
    from nacrad_service import demo, logs
    from nacrad_service.service import stop_signal

    logs.configure(quiet=once)
    demo.run(once, stop_signal())


@app.command()
def serve(
    config: _Config = None,
    data: Annotated[Path | None, Option(help="The data folder. Default: nacrad-data.")] = None,
    model: _Model = None,
    dicom_port: Annotated[int | None, Option(help="Default: 11112.")] = None,
    http_port: Annotated[int | None, Option(help="Default: 8080.")] = None,
    send_to: Annotated[
        list[str] | None, Option(metavar="AET@HOST:PORT", help="Where results go; repeatable.")
    ] = None,
    allow_chance_level: _AllowChance = False,
) -> None:
    """Receive CT and SEG by DICOM, and send back a Structured Report.

    Each setting is also an environment variable, NACRAD_<NAME>.
    """
    from nacrad_service import logs
    from nacrad_service.service import Service, stop_signal
    from nacrad_service.settings import Settings

    settings = Settings.load(
        config,
        data=data,
        model=model,
        dicom_port=dicom_port,
        http_port=http_port,
        send_to=send_to or None,
        allow_chance_level=allow_chance_level or None,
    )
    logs.configure()
    stop = stop_signal()
    with Service(settings):
        stop.wait()


@app.command()
def predict(
    paths: Annotated[list[Path], Argument(help="DICOM files or folders.")],
    out: Annotated[Path, Option(help="The folder for the reports.")],
    model: _Model = None,
    clinical: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Such as er=positive; repeatable.")
    ] = None,
    config: _Config = None,
    allow_chance_level: _AllowChance = False,
    all_features: Annotated[
        bool, Option("--all-features", help="Report every feature, not only the model's.")
    ] = False,
) -> None:
    """Write the service's report and card for each segmentation in some files."""
    from nacrad.imaging.dicom import silence_libraries
    from nacrad_service.prediction import predict_files
    from nacrad_service.settings import Settings

    silence_libraries()
    settings = Settings.load(
        config,
        model=model,
        allow_chance_level=allow_chance_level or None,
        all_features=all_features or None,
    )
    failures = []
    for outcome in predict_files(paths, settings, clinical or (), out):
        if isinstance(outcome, Refusal):
            failures.append(outcome)
        else:
            print(outcome)
    finish_batch(failures)
