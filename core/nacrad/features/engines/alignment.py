"""Before a role's image is measured, it is rescaled and put on the grid of its time point."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nacrad.features.parameters.roles import RoleParameters
from nacrad.features.parameters.settings import ExtractionSettings
from nacrad.features.preparation import shells
from nacrad.features.preparation.preparation import normalised
from nacrad.imaging.geometry.registration import deformation
from nacrad.imaging.geometry.reslicing import check_covered, resliced
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.imaging.roles.finding import LesionImages
from nacrad.imaging.roles.role import TimePoint, grid_roles
from nacrad.imaging.roles.voxels import check_enhancement, image_of_role


class Alignment:
    def __init__(
        self,
        lesion: LesionImages,
        roles: Mapping[str, RoleParameters],
        settings: Mapping[str, ExtractionSettings],
        regions: Sequence[str],
    ) -> None:
        check_enhancement(lesion, roles)
        self._lesion, self._roles, self._settings = lesion, roles, settings
        self._regions = regions
        self._measured = {
            time_point: self._with_shells(at.image, at.region)
            for time_point, at in lesion.placements.items()
        }
        # By role, these are the grid that its image had, and the image as it is measured.
        self._aligned: dict[str, tuple[Grid, Image]] = {}

    def of_role(self, name: str) -> tuple[Image, Region]:
        return self._align(name)[1], self._lesion.placements[self._roles[name].time_point].region

    def varied(self, regions: Mapping[TimePoint, Region], name: str) -> tuple[Image, Region]:
        """Return a role's image with another region. It is aligned only once for all regions."""
        if name not in self._aligned:
            self._aligned[name] = self._align(name)
        (source, image), region = self._aligned[name], regions[self._roles[name].time_point]
        check_covered(source, image.grid, self._with_shells(image, region))
        return image, region

    def _with_shells(self, image: Image, region: Region) -> list[Region]:
        return [region, *(shells.shell(image, region, name) for name in self._regions)]

    def _align(self, name: str) -> tuple[Grid, Image]:
        role = self._roles[name]
        placement = self._lesion.placements[role.time_point]
        grid, region = placement.image.grid, placement.region
        image, transform = image_of_role(self._lesion, name, role), None
        check_covered(image.grid, grid, self._measured[role.time_point])
        if role.registration == "deformable":
            fixed = grid_roles(self._roles)[role.time_point]
            onto = image_of_role(self._lesion, fixed, self._roles[fixed])
            transform = deformation(image, resliced(onto, grid), region)
        rescaled = normalised(image, replace(region, grid=grid), self._settings[name])
        return image.grid, resliced(rescaled, grid, transform)
