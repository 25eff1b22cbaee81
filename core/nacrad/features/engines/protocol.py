"""Every engine for one image offers this interface."""

from typing import Protocol

from nacrad.features.parameters.parameters import Document
from nacrad.imaging.geometry.volume import Image, Margin, Region


class Engine(Protocol):
    document: Document
    label: int
    label_channel: int

    @property
    def margin(self) -> Margin | None: ...

    def measure(self, image: Image, lesion: Region) -> dict[str, float]: ...
