"""What several commands share: options, the data folder, and tables on the terminal."""

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nacrad.tables.text import aligned

if TYPE_CHECKING:
    from nacrad_service.store.database import Database

Config = Annotated[Path | None, Option(envvar="NACRAD_CONFIG", help="A YAML file of settings.")]
Data = Annotated[Path | None, Option(help="The data folder. Default: nacrad-data.")]
Model = Annotated[
    str | None,
    Option(metavar="BUNDLE", help="A bundle's folder or zip, or `demo`. Default: measure only."),
]
DicomPort = Annotated[int | None, Option(help="Default: 11112.")]
HttpPort = Annotated[int | None, Option(help="Default: 8080.")]
SendTo = Annotated[
    list[str] | None,
    Option(metavar="AET@HOST:PORT", help="Where results go, or a DICOMweb URL; repeatable."),
]
RetrieveFrom = Annotated[
    str | None, Option(metavar="AET@HOST:PORT", help="The PACS to fetch missing images from.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def database(
    config: Path | None, data: Path | None, create: bool = False
) -> "AbstractContextManager[Database]":
    from nacrad_service.settings.settings import Settings
    from nacrad_service.store.data_folder import DataFolder
    from nacrad_service.store.database import opened

    return opened(DataFolder(Settings.load(config, data=data).data), create=create)


def plain(value: object) -> str:
    """A sender's text must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", "" if value is None else str(value))


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = [heads, *([plain(cell) for cell in row] for row in rows)]
    print(*aligned(table), sep="\n")
