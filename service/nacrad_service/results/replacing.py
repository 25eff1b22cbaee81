"""Whether a new result replaces the one that a case has. Both are given as records."""

import math
from collections.abc import Collection
from typing import Any

from nacrad_service.analysis.findings import Record, reason_codes
from nacrad_service.clinical.entries import TREATMENT_START
from nacrad_service.workers.messages import MODEL_UNUSABLE, RETRACTED, Renewal

# What other parameters may need, and the earlier ones did without.
_NEEDS = ("missing-images", "missing-slices", "missing-role", "ambiguous-role", "wrong-time-point")


def supersedes(
    new: Record, old: Record, variables: Collection[str], renewal: Renewal | None
) -> bool:
    """Whether later input changed a result. Another model alone does not.

    `variables` are the clinical ones of the new result's model.
    """
    if new["model"] and MODEL_UNUSABLE in reason_codes(old):
        return True
    if RETRACTED in reason_codes(new) | reason_codes(old):
        return bool(new["refusal"] != old["refusal"] or new["identity"] != old["identity"])
    same_features = new["parameters_digest"] == old["parameters_digest"]
    same_model = new["model"] == old["model"] and MODEL_UNUSABLE not in reason_codes(new)
    same_outline = new["outline_digest"] == old.get("outline_digest", new["outline_digest"])
    seg, earlier_seg = (record["identity"]["SegmentationUID"] for record in (new, old))
    if (
        not same_features
        and same_outline
        and seg == earlier_seg
        and _code(new["refusal"]) in _NEEDS
    ):
        return False
    if renewal == "retry" and new["outcome"] == "predicted" != old["outcome"]:
        return True
    if not same_model and _clinical_change_matters(new, old, variables, renewal is not None):
        return True

    def outline(record: Record) -> object:
        segments = [
            (segment["number"], segment["label"], segment["side"]) for segment in record["segments"]
        ]
        return record["identity"], _code(record["refusal"]), segments

    def differs(now: Record, before: Record) -> bool:
        if not now["measurements"]:
            return (same_features or not same_outline) and _code(now["reason"]) != _code(
                before["reason"]
            )
        return (
            not _close(now["measurements"], before["measurements"])
            or (same_features and not _close(now["features"], before["features"]))
            or (same_model and _code(now["reason"]) != _code(before["reason"]))
            or (same_model and not _close(now["prediction"], before["prediction"]))
            or (same_model and not _close(now["clinical_only"], before.get("clinical_only")))
        )

    return outline(new) != outline(old) or any(map(differs, new["segments"], old["segments"]))


def _clinical_change_matters(
    new: Record, old: Record, variables: Collection[str], is_fresh: bool
) -> bool:
    """Under another model: the old prediction rested on it, or the new one can use it."""
    now, before = new["clinical"], old.get("clinical", {})
    changed = {name for name in now | before if now.get(name) != before.get(name)}
    predictions = [segment["prediction"] for segment in old["segments"] if segment["prediction"]]
    relied_on = {name for found in predictions for name in (*found["clinical"], TREATMENT_START)}
    usable = {*variables, TREATMENT_START} if is_fresh and new["outcome"] == "predicted" else set()
    return bool(changed & (relied_on | usable))


def _code(reason: Record | None) -> str | None:
    return reason["code"] if reason else None


def _close(a: Any, b: Any) -> bool:
    """More slices can move the spacing in its last bits."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_close(a[key], b[key]) for key in a)
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-9)
    return bool(a == b)
