"""This module reads a role's voxels: it chooses the phase, and subtracts phase 0 if asked."""

from collections.abc import Mapping, Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.reslicing import check_covered, resliced
from nacrad.imaging.geometry.volume import Image
from nacrad.imaging.placement.placement import Placement
from nacrad.imaging.roles.finding import LesionImages
from nacrad.imaging.roles.phases import Volume
from nacrad.imaging.roles.role import BEFORE, PEAK, Role, first_phase
from nacrad.refusal import Incomplete


def image_of_role(lesion: LesionImages, name: str, role: Role) -> Image:
    """Return a role's image on its own grid."""
    placement, volumes = lesion.placements[role.time_point], lesion.volumes[name]
    if not volumes:
        return placement.image
    phase = first_phase(role)
    if role.phase == PEAK:
        phase += int(np.argmax([_mean(volume, placement) for volume in volumes[phase:]]))
    image = volumes[phase].image()
    if not role.subtract:
        return image
    check_covered(volumes[0].grid, placement.image.grid, [placement.region])
    before = resliced(volumes[0].image(), image.grid)

    def plane(z: int) -> Array:
        # Stored values are often unsigned.
        return np.asarray(np.subtract(image.plane(z), before.plane(z), dtype=np.float32))

    return Image(image.grid, np.dtype(np.float32), plane)


def check_enhancement(lesion: LesionImages, roles: Mapping[str, Role]) -> None:
    """Refuse a dynamic sequence in which the untreated lesion does not enhance.

    No header shows that a series began after the injection, but an untreated tumour does.
    """
    dynamic: dict[str, Sequence[Volume]] = {
        role.sequence: lesion.volumes[name] or ()
        for name, role in roles.items()
        if role.phase is not None and role.time_point == BEFORE
    }
    least, placement = lesion.rules.least_enhancement, lesion.placements[BEFORE]
    for sequence, (first, *later) in dynamic.items() if least else ():
        needed = (1 + least) * _mean(first, placement)
        if not any(_mean(volume, placement) >= needed for volume in later):
            raise Incomplete(
                "no-enhancement",
                f"The lesion gains less than {least:.0%} over the first phase of the sequence "
                f"{sequence}, so that may not be the phase before contrast.",
                "Send that phase, or lower roles.least_enhancement.",
            )


def _mean(volume: Volume, placement: Placement) -> float:
    image, region = resliced(volume.image(), placement.image.grid), placement.region
    return float(image.take(region.indices())[region.mask].mean(dtype=np.float64))
