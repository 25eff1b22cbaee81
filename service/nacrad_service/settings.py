"""The service's settings: from options, then NACRAD_<NAME> variables, then a YAML file."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from nacrad.refusal import Refusal, problems
from nacrad.yaml_file import read_mapping


def _split(value: Any) -> Any:
    return [v.strip() for v in value.split(",") if v.strip()] if isinstance(value, str) else value


_AeTitle = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -\[\]-~]{1,16}$")]
_Port = Annotated[int, Field(ge=0, le=65535)]
_Seconds = Annotated[float, Field(gt=0, le=1e8)]


class Destination(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    ae_title: _AeTitle
    host: str
    port: Annotated[_Port, Field(gt=0)]

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if match := re.fullmatch(
            r"(?P<ae_title>.+)@\[?(?P<host>[\w.:-]+?)\]?:(?P<port>\d+)", value
        ):
            return match.groupdict()
        raise ValueError("write a destination as AET@HOST:PORT")

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


class Settings(BaseSettings):
    """docs/service.md explains each."""

    model_config = SettingsConfigDict(env_prefix="NACRAD_", env_ignore_empty=True, frozen=True)

    data: Path = Path("nacrad-data")
    model: str | None = None
    host: str = "127.0.0.1"
    dicom_port: _Port = 11112
    http_port: _Port = 8080
    ae_title: _AeTitle = "NACRAD"
    allowed_callers: Annotated[tuple[_AeTitle, ...], NoDecode, BeforeValidator(_split)] = ()
    send_to: Annotated[tuple[Destination, ...], NoDecode, BeforeValidator(_split)] = ()
    lesion_labels: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)] = ()
    other_labels: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)] = ()
    all_features: bool = False
    allow_chance_level: bool = False
    quiet_seconds: _Seconds = 10
    patience_seconds: _Seconds = 600
    analysis_seconds: _Seconds = 300
    retry_seconds: _Seconds = 1

    @model_validator(mode="after")
    def _closed_unless_told(self) -> Self:
        if not self.allowed_callers and not _is_loopback(self.host):
            raise ValueError("listening beyond loopback needs allowed_callers, a list of AE titles")
        return self

    @classmethod
    def load(cls, config: Path | None = None, **options: Any) -> "Settings":
        values = {
            str(key): value for key, value in (read_mapping(config) if config else {}).items()
        }
        values = {key: value for key, value in values.items() if value is not None}
        values |= EnvSettingsSource(cls)()
        values |= {key: value for key, value in options.items() if value is not None}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            found = problems(error).replace("Extra inputs are not permitted", "no such setting")
            raise Refusal(
                "bad-settings", f"The settings are not valid ({found}).", "Correct them."
            ) from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
