"""A region around a lesion is named by its kind and width, such as `ring-5mm`."""

import re

from nacrad.refusal import Refusal

MAX_WIDTH = 100


def shell_name(text: str) -> str:
    """Convert `ring:5`, as users write it, to `ring-5mm`, as it stands in a feature's name."""
    match = re.fullmatch(r"(ring|band)[-:= ]?(\d+\.?\d*) ?(mm)?", text.strip().lower())
    if not match or not 0.01 <= float(match[2]) <= MAX_WIDTH:
        raise Refusal(
            "bad-region",
            f"The region {text} is not understood.",
            f"Write ring:WIDTH or band:WIDTH, with a width of up to {MAX_WIDTH} mm.",
        )
    return f"{match[1]}-{float(match[2]):g}mm"


def bounds(name: str) -> tuple[float, float]:
    """Return where a region starts and ends, in millimetres outwards from the lesion's surface.

    A distance inside the lesion is negative.
    """
    kind, width = shell_name(name).removesuffix("mm").split("-")
    return (0.0, float(width)) if kind == "ring" else (-float(width) / 2, float(width) / 2)
