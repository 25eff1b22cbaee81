"""This module changes the models. A bundle is copied into the data folder, and verified there."""

import io
import json
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nacrad import Refusal
from nacrad.bundle.archive import MANIFEST, Archive, Damaged, locate, read_archive
from nacrad.bundle.servable import check_servable
from nacrad.files import make_folder
from nacrad.imaging.roles.role import MAIN
from nacrad_service.operations.models import bundle_of, find, known
from nacrad_service.operations.user_context import UserContext
from nacrad_service.store import models, service_state

Summary = dict[str, Any]


def summarise(archive: Archive) -> Summary:
    manifest = archive.manifest
    plain = manifest.model_dump(mode="json", exclude={"variants": {"__all__": {"inputs"}}})
    copied = "name", "version", "endpoint", "positive_class", "negative_class", "site", "clinical"
    return {
        **{key: plain[key] for key in (*copied, "notes")},
        **{
            key: plain["provenance"][key]
            for key in ("created", "recipe", "label", "response_columns")
        },
        "checksum": archive.checksum,
        "modality": manifest.images[MAIN].modality,
        "demo": manifest.provenance.trained_on_phantoms,
        "variants": [
            {
                key: written[key]
                for key in ("name", "threshold", "base_rate", "validation", "external")
            }
            | {"inputs": len(variant.inputs)}
            for variant, written in zip(manifest.variants, plain["variants"], strict=True)
        ],
    }


def _scope(archive: Archive) -> models.Scope:
    images = archive.manifest.images
    if any(image.time_point != "pre-treatment" for image in images.values()):
        return "patient"
    return "study" if len(images) > 1 or images[MAIN].sequence else "series"


class ModelRegistry:
    """`verify` replays a bundle's reference cases, and raises what is wrong with it."""

    def __init__(self, user: UserContext, verify: Callable[[Path], object]) -> None:
        self._user, self._verify = user, verify
        self._database, self._actor, self.folder = user.database, user.actor, user.database.folder

    def add(self, bundle: Path) -> Summary:
        """Add a bundle from a folder or a zip. It does not go live."""
        folder = self.folder
        make_folder(folder.incoming)
        with tempfile.TemporaryDirectory(dir=folder.incoming) as scratch:
            (copy := Path(scratch, "bundle.zip")).write_bytes(content := _zipped(bundle))
            archive = read_archive(copy)
            check_servable(archive.manifest)
            self._verify(copy)
        folder.write(folder.model(archive.checksum), content)
        with self._database.transaction() as db:
            models.add(db, summarise(archive), _scope(archive), self._actor)
            return models.summary_of(db, archive.checksum)

    def known(self, reference: str) -> Summary:
        """Verify again a model that was added before."""
        found = known(self._user, reference)
        self._verify(bundle_of(self._user, found))
        return found

    def obtain(self, reference: str) -> Summary:
        """Take the reference for a path, else a model that was added, else one that is shipped."""
        is_known = not Path(reference).exists() and find(self._user, reference)
        return self.known(reference) if is_known else self.add(locate(reference))

    def _check_useful(self, model: Summary | None) -> None:
        if model is None:
            return
        manifest = read_archive(bundle_of(self._user, model)).manifest
        if not manifest.usable_variants(self._user.settings.allow_chance_level):
            raise Refusal(
                "no-better-than-chance",
                "No variant of the model did better than chance, so it would predict nothing.",
                "Run it as a shadow, or set allow_chance_level for the service and this command.",
            )

    def activate(self, model: Summary | None) -> None:
        self._check_useful(model)
        with self._database.transaction() as db:
            models.activate(db, model["checksum"] if model else None, self._actor)

    def shadow(self, model: Summary | None) -> None:
        with self._database.transaction() as db:
            models.shadow(db, model["checksum"] if model else None, self._actor)

    def roll_back(self) -> Summary | None:
        with self._database.reading() as db:
            checksum = models.previous(db)
        self._check_useful(model := self.known(checksum) if checksum else None)
        with self._database.transaction() as db:
            models.roll_back(db, checksum, self._actor)
        return model


def live_after_start(stated: str | None, stated_before: str | None, live: str | None) -> str | None:
    """Return the checksum of the model that is live after a start.

    The setting `model` counts only when it has changed since the last start, so that a restart
    undoes no swap. Removing the setting switches off only the model that it had named.
    """
    if stated != stated_before and (stated or live == stated_before):
        return stated
    return live


def follow_setting(user: UserContext) -> None:
    """Apply the setting `model` at a start.

    A wrong path stops the start. A damaged bundle does not, since studies must still be taken. A
    sound bundle is not verified here, because the workers do that.
    """
    stated, problem = None, None
    try:
        if bundle := user.settings.model:
            stated = ModelRegistry(user, lambda _: None).add(locate(bundle))["checksum"]
    except Damaged as damage:
        problem = json.dumps(damage.args)
    with user.database.transaction() as db:
        before, live = service_state.read(db, "configured"), models.last_activated(db)
        # A model that was activated since does without the damaged bundle.
        service_state.write(db, "problem", problem if live == before else None)
        if not problem:
            if (wanted := live_after_start(stated, before, live)) != live:
                models.activate(db, wanted, user.actor)
            service_state.write(db, "configured", stated)


def _zipped(bundle: Path) -> bytes:
    archive = read_archive(bundle)
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as packed:
        for name, content in {MANIFEST: archive.manifest_file, **archive.files}.items():
            packed.writestr(name, content)
    return buffer.getvalue()
