"""DICOM UIDs are derived from their inputs, so that doing a thing again gives the same UID."""

import json
import uuid

_NAMESPACE = uuid.UUID("7f0d6c1e-52b4-4c0b-9a53-3e8d1f6b2a47")


def derived_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(_NAMESPACE, json.dumps(parts)).int}"
