"""Whether a model may be applied to a segment."""

from fnmatch import fnmatchcase

from nacrad import Refusal
from nacrad.bundle.manifest import MAIN_IMAGE, Manifest
from nacrad.imaging.acquisition import Acquisition
from nacrad.imaging.segments import Segment, may_lie_in


def is_lesion(segment: Segment, lesion_labels: tuple[str, ...]) -> bool:
    label = segment.label.casefold()
    return segment.is_tumour or any(fnmatchcase(label, glob.casefold()) for glob in lesion_labels)


def not_a_lesion(segment: Segment) -> Refusal:
    return Refusal(
        "not-a-lesion",
        f'The word "{segment.contrary_word}" marks this segment as something other than a tumour.'
        if segment.contrary_word
        else "Neither its code nor its label marks this segment as a tumour.",
        "If it is one, name it Tumour, or add its label to lesion_labels, and send it again.",
    )


def not_the_largest() -> Refusal:
    return Refusal(
        "not-the-largest",
        "The model was trained on each patient's largest lesion, and this is not the largest.",
        "See the result for the largest.",
    )


def in_other_organ(segment: Segment, manifest: Manifest) -> Refusal | None:
    if may_lie_in(manifest.site or "", segment.site):
        return None
    return _unlike("organ", "The segment's site is", segment.site or "", [manifest.site or ""])


def check_images(acquisition: Acquisition, manifest: Manifest) -> None:
    role = manifest.images[MAIN_IMAGE]
    if acquisition.modality != role.modality:
        raise _unlike("modality", "The images are", acquisition.modality, [role.modality or ""])
    if acquisition.lossy:
        raise Refusal(
            "lossy-images",
            "The images have been compressed with loss, which changes texture.",
            "Send the original series.",
        )
    trained = role.training
    if trained.contrast and acquisition.contrast not in trained.contrast:
        raise _unlike("contrast", "The images are", acquisition.contrast, list(trained.contrast))
    if trained.orientation and acquisition.orientation not in trained.orientation:
        found, known = acquisition.orientation, list(trained.orientation)
        raise _unlike("orientation", "The images' axes point", found, known)


def _unlike(kind: str, lead: str, found: str, trained: list[str]) -> Refusal:
    return Refusal(
        f"other-{kind}",
        f"{lead} {found}; the model was trained on {' or '.join(trained)}.",
        "Use a model that was trained on such lesions.",
    )
