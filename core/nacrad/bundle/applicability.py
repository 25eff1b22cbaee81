"""Whether a lesion is like those that a model was trained on, and how it differs from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from nacrad.bundle.manifest import Aspect, Input, Manifest, Span, TrainingDistribution
from nacrad.features.parameters import names
from nacrad.imaging.roles.role import MAIN
from nacrad.refusal import Refusal

PIXEL_SPACING: Final = "pixel_spacing"
SLICE_SPACING: Final = "slice_spacing"
# How many times finer or coarser than in training. Halved or doubled is always too much.
SPACING_FACTOR = 1.5
# Single features have long tails, so it takes this share of them to make a lesion unusual.
_TEXTURE_SHARE, _INPUT_SHARE = 1 / 2, 1 / 3
# Far fewer do, if they are out by so many widths of their limits that they could decide alone.
_ABSURD, _ABSURD_SHARE = 100, 1 / 120
# Where a manifest has no limits: in widths of the training range.
_WIDTHS = 2
_LARGEST_SHIFT = 100.0

_CHECK_CONTOUR = "Check that the contour is the tumour's, and lies on it in this series."
_CHECK_IMAGES = "Check the contour, and that the images are acquired as the model's were."


@dataclass(frozen=True)
class Applicability:
    refusal: Refusal | None
    shifts: dict[str, float]  # robust z-scores against the training patients, by aspect


class _Reading(NamedTuple):
    name: str
    value: float
    training_range: Span
    limits: Span

    @property
    def excess(self) -> float:
        """How far it is beyond the limits, in their width; 0 within them."""
        low, high = self.limits
        beyond = max(low - self.value, self.value - high, 0)
        return beyond and beyond / (high - low or math.ulp(0))

    def __str__(self) -> str:
        low, high = map(_number, self.training_range)
        trained = low if low == high else f"{low} to {high}"
        return f"{self.name} is {_number(self.value)}, and was {trained} in training"


def check_applicability(
    manifest: Manifest, features: Mapping[str, float], spacing: Sequence[float] | None
) -> Applicability:
    """Compare a lesion with the training patients. A table's row may not know its spacing.

    `features` are all that the bundle's parameters give, by the engine's names. Where they give no
    `names.VOLUME`, add the lesion's volume in mm3 under that name.
    """
    if not manifest.needs_images:
        return Applicability(None, {})
    values = {**features, **(spacings(spacing) if spacing else {})}
    values = {name: value for name, value in values.items() if math.isfinite(value)}
    shifts: dict[str, float] = {}
    for name, gauge in manifest.images[MAIN].training.gauges.items():
        # An aspect's first gauge stands for it.
        if name in values:
            shifts.setdefault(gauge.aspect, _shift(gauge, values[name]))
    return Applicability(next(_refusals(manifest, values), None), shifts)


def spacings(spacing: Sequence[float]) -> dict[str, float]:
    """A pixel's is the side of a square of its area."""
    x, y, z = spacing
    return {PIXEL_SPACING: math.sqrt(x * y), SLICE_SPACING: z}


def _refusals(manifest: Manifest, values: Mapping[str, float]) -> Iterator[Refusal]:
    """A cause comes before what it disturbs: thick slices change texture too."""
    gauged = _gauged(manifest, values)
    for reading in _far(gauged.get(SLICE_SPACING, []) + gauged.get(PIXEL_SPACING, [])):
        yield Refusal(
            "unusual-spacing",
            f"The images are unlike those that the model was trained on: {reading}.",
            "Send a series reconstructed as the model's were, with a segmentation of it.",
        )
    for reading in _far(gauged.get("lesion_size", [])):
        size = "smaller" if reading.value < reading.limits[0] else "larger"
        cause = f"The lesion is far {size} than those that the model was trained on: {reading}."
        yield Refusal("unusual-size", cause, _CHECK_CONTOUR)
    for reading in _far(gauged.get("intensity", [])):
        shade = "darker" if reading.value < reading.limits[0] else "brighter"
        cause = f"The lesion is far {shade} than those that the model was trained on: {reading}."
        yield Refusal("unusual-intensity", cause, f"{_CHECK_CONTOUR} Check the images' scaling.")
    textures = gauged.get("texture", [])
    if (far := _far(textures)) and len(far) >= max(_TEXTURE_SHARE * len(textures), 2):
        cause = f"{len(far)} of {len(textures)} texture features are far outside the training data"
        yield Refusal("unusual-texture", f"{cause}: {far[0]}.", _CHECK_IMAGES)
    for inputs in _inputs(manifest, values):
        far = _far(inputs)
        absurd = sum(reading.excess > _ABSURD for reading in far)
        if far and max(len(far) / _INPUT_SHARE, absurd / _ABSURD_SHARE) >= len(inputs):
            cause = f"The model's features are far outside its training data ({len(far)} of "
            yield Refusal("unusual-features", f"{cause}{len(inputs)}): {far[0]}.", _CHECK_IMAGES)


def _far(readings: list[_Reading]) -> list[_Reading]:
    return sorted((r for r in readings if r.excess), key=lambda reading: -reading.excess)


def _gauged(manifest: Manifest, values: Mapping[str, float]) -> dict[Aspect, list[_Reading]]:
    trained = manifest.images[MAIN].training
    spans: dict[str, tuple[Aspect, Span, Span]] = {}
    if manifest.format_version == 1:
        for name, item in _measured(manifest, [i for v in manifest.variants for i in v.inputs]):
            if (aspect := _ASPECTS_IN_FORMAT_1.get(name)) and (limits := _widened(name, item)):
                spans[name] = aspect, item.training_range, limits
        for kind in (PIXEL_SPACING, SLICE_SPACING):
            if span := getattr(trained, kind):
                spans[kind] = kind, span, (span[0] / SPACING_FACTOR, span[1] * SPACING_FACTOR)
    spans |= {name: (g.aspect, g.training_range, g.limits) for name, g in trained.gauges.items()}
    found: dict[Aspect, list[_Reading]] = {}
    for name, (aspect, *both) in spans.items():
        if name in values:
            found.setdefault(aspect, []).append(
                _Reading(_WORDS.get(name, name), values[name], *both)
            )
    return found


def _inputs(manifest: Manifest, values: Mapping[str, float]) -> Iterator[list[_Reading]]:
    """Of each variant."""
    for variant in manifest.variants:
        yield [
            _Reading(name, values[name], item.training_range, limits)
            for name, item in _measured(manifest, variant.inputs)
            if name in values
            if (limits := _widened(name, item) if manifest.format_version == 1 else item.limits)
        ]


def _measured(manifest: Manifest, inputs: Sequence[Input]) -> list[tuple[str, Input]]:
    named = manifest.measurable_features()
    return [(named.get(i.name, i.name), i) for i in inputs if i.source != "clinical"]


def _widened(name: str, item: Input) -> Span | None:
    """Limits from a training range alone."""
    low, high = item.training_range
    if low >= high:
        return None
    if is_magnitude(name) and low > 0:
        # A volume eight times as large is a lesion twice as wide.
        factor = 8 if name == names.VOLUME else min(high / low, 1e6) ** _WIDTHS
        return low / factor, high * factor
    return low - _WIDTHS * (high - low), high + _WIDTHS * (high - low)


def is_magnitude(name: str) -> bool:
    """Whether a feature cannot be negative. Such values spread by factors, not by amounts."""
    feature = names.parse(name)
    return bool(feature and names.possible_range(feature)[0] == 0)


def _shift(gauge: TrainingDistribution, value: float) -> float:
    if gauge.logarithmic:
        distance = math.log(value) - math.log(gauge.median) if value > 0 else -math.inf
    else:
        distance = value - gauge.median
    return max(-_LARGEST_SHIFT, min(distance / gauge.deviation, _LARGEST_SHIFT))


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


_ASPECTS_IN_FORMAT_1: dict[str, Aspect] = {
    names.VOLUME: "lesion_size",
    names.MEAN: "intensity",
    "original_firstorder_Median": "intensity",
}
_WORDS = {
    PIXEL_SPACING: "the pixel spacing in mm",
    SLICE_SPACING: "the slice spacing in mm",
    names.VOLUME: "its volume in mm3",
    names.DIAMETER: "its diameter in mm",
    names.MEAN: "its mean",
    "original_firstorder_Median": "its median",
    "original_firstorder_90Percentile": "its 90th percentile",
}
