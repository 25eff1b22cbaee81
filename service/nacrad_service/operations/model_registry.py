"""Changing models. A bundle is copied into the data folder, and that copy must prove itself."""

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
from nacrad_service.settings.settings import Settings
from nacrad_service.store import audit, models
from nacrad_service.store.database import Database

Summary = dict[str, Any]


def summarise(archive: Archive) -> Summary:
    manifest = archive.manifest
    plain = manifest.model_dump(mode="json", exclude={"variants": {"__all__": {"inputs"}}})
    copied = "name", "version", "endpoint", "positive_class", "negative_class", "site", "clinical"
    return {
        **{key: plain[key] for key in (*copied, "notes")},
        **{key: plain["provenance"][key] for key in ("created", "recipe", "label")},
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

    def __init__(
        self, database: Database, settings: Settings, verify: Callable[[Path], object], actor: str
    ) -> None:
        self._database, self._settings, self._verify, self._actor = (
            database,
            settings,
            verify,
            actor,
        )
        self.folder = database.folder

    def add(self, bundle: Path) -> Summary:
        """A folder or a zip. It does not go live."""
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
        """One that was added before, proved anew."""
        with self._database.reading() as db:
            found = models.find(db, reference)
        if found is None:
            raise Refusal(
                "no-bundle", f"No model is called {reference}.", "See `nacrad model list`."
            )
        self._verify(self.folder.model(found["checksum"]))
        return found

    def obtain(self, reference: str) -> Summary:
        """A path, else a model that was added before, else one that ships with nacrad."""
        with self._database.reading() as db:
            is_known = not Path(reference).exists() and models.find(db, reference)
        return self.known(reference) if is_known else self.add(locate(reference))

    def _check_useful(self, model: Summary | None) -> None:
        validations = [variant["validation"] for variant in model["variants"]] if model else []
        if validations and not (
            self._settings.allow_chance_level or any(v["beats_chance"] for v in validations)
        ):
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


def follow_setting(database: Database, settings: Settings) -> None:
    """At start. The setting `model` counts when it changes, so a restart undoes no swap.

    A wrong path stops the start. A damaged bundle does not, since studies must still be taken,
    and the workers prove a sound one.
    """
    actor, checksum, problem = audit.shell_user(), None, None
    try:
        if settings.model:
            added = ModelRegistry(database, settings, lambda _: None, actor).add(
                locate(settings.model)
            )
            checksum = added["checksum"]
    except Damaged as damage:
        problem = json.dumps(damage.args)
    with database.transaction() as db:
        models.note_setting(db, "problem", None)
        before, live = models.setting(db, "configured"), models.lineup(db).live
        if problem:
            # One that was activated since does without it.
            models.note_setting(db, "problem", problem if live == before else None)
        elif checksum != before:
            if checksum or live == before:
                models.activate(db, checksum, actor)
            models.note_setting(db, "configured", checksum)


def _zipped(bundle: Path) -> bytes:
    archive = read_archive(bundle)
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as packed:
        for name, content in {MANIFEST: archive.manifest_file, **archive.files}.items():
            packed.writestr(name, content)
    return buffer.getvalue()
