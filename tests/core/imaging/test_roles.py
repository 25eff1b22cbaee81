"""Finding a lesion's images by role, and measuring them."""

import copy
import csv
import json
import random
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import yaml
from pydicom import uid
from pydicom.sr.codedict import codes

import nacrad as library
from nacrad import Refusal
from nacrad.features.engines.by_role import CaseEngine
from nacrad.features.engines.native import NativeEngine
from nacrad.features.parameters.parameters import Parameters
from nacrad.features.preparation.standardisation import standardised
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import slices_of
from nacrad.imaging.discovery import discover
from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.reslicing import resliced
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.imaging.roles.finding import images_by_role
from nacrad.imaging.roles.site_rules import DEFAULT_SEQUENCES, SiteRules
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad.phantom.anatomy import lesion
from nacrad.phantom.mr_anatomy import breast, for_mr
from nacrad.phantom.mr_study import MrStudy
from nacrad.phantom.patient import Patient
from nacrad.refusal import Incomplete
from support.command import nacrad, peer, run
from support.encodings import enhanced
from support.features import assert_same, of_row
from support.studies import segment, segmentation, small

PATIENT = for_mr(Patient.generate(0, 1))
PHANTOM, TREATED = breast(PATIENT), breast(PATIENT, treated=True)
SLICES, MEAN = len(PHANTOM.mask), "original_firstorder_Mean"
MEANS = {"featureClass": {"firstorder": ["Mean"]}}
PHASES = MEANS | {
    "images": {
        name: {"sequence": "dce", "phase": n} for n, name in enumerate(["a", "main", "c", "d"])
    }
}
BOTH = MEANS | {
    "images": {
        "main": {"sequence": "dce", "phase": 1},
        "later": {
            "sequence": "dce",
            "phase": 1,
            "timePoint": "post-treatment",
            "comparedWith": "main",
        },
    }
}


def means_of(phantom):
    return [phase.voxels()[phantom.mask].mean() for phase in phantom.phases]


def by_phase(found):
    return [found[prefix + MEAN] for prefix in ("role-a_", "", "role-c_", "role-d_")]


def read(folder):
    found = discover([folder])
    segmentations = {seg: read_segmentation(seg) for seg in found.cases}
    return segmentations, found.slices_of_patient(next(iter(found.cases)))


def locate(engine, seg, segmentations, slices, **rules):
    found = images_by_role(
        seg, segmentations, slices, engine.roles, SiteRules(**rules), engine.margin
    )
    return found.values()


def measure(params, seg, segmentations, slices, **rules):
    engine = CaseEngine(Parameters.load(params))
    found, *_ = locate(engine, seg, segmentations, slices, **rules)
    if isinstance(found, Refusal):
        raise found
    return engine.measure(found)


def refusal_of(*arguments, **rules):
    with pytest.raises(Refusal) as raised:
        measure(*arguments, **rules)
    return ("waits" if isinstance(raised.value, Incomplete) else "refused"), raised.value.code


def rows_of(table):
    return list(csv.DictReader(table.read_text().splitlines()))


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patient")
    MrStudy.of(PATIENT).write(folder / "before")
    MrStudy.of(PATIENT, treated=True).write(folder / "after")
    return folder


@pytest.fixture(scope="module")
def case(patient):
    return patient / "before" / "seg.dcm", *read(patient)


@pytest.fixture(scope="module")
def dynamic(case):
    """The dynamic series before treatment as (phase, slice), and a SEG that names no image."""
    seg, segmentations, slices = case
    none = frozenset()
    unnamed = replace(segmentations[seg], series_uids=none, listed_uids=none, drawn_on=none)
    own = [s for s in slices if s.path.parent == seg.parent / "dce"]
    return seg, {seg: unnamed}, [(int(s.instance_number - 1) // SLICES, s) for s in own]


def changed(dynamic, change, without=None):
    """`change` gives a slice's new fields from its phase and its place."""
    seg, segmentations, slices = dynamic
    slices = [
        replace(s, **change(phase, int(s.instance_number - 1) % SLICES))
        for phase, s in slices
        if phase != without
    ]
    random.Random(0).shuffle(slices)
    return seg, segmentations, slices


UNTIMED = {"time_of_day": None, "instance_number": None}
NUMBERED = lambda p, z: {"series_uid": f"1.{9 - p}", "series_number": 5 + p, "instance_number": z}  # noqa: E731
LAYOUTS = {
    "times": lambda p, z: {},
    "midnight": lambda p, z: {"time_of_day": (86_300 + 90 * p + z) % 86_400},
    "instances, phase by phase": lambda p, z: {"time_of_day": 5.0},
    "instances, slice by slice": lambda p, z: UNTIMED | {"instance_number": 4 * z + p + 1},
    "temporal positions": lambda p, z: UNTIMED | {"temporal_position": p + 1},
    "trigger times, instances reversed": lambda p, z: {
        "time_of_day": 5.0,
        "trigger_time": 9e4 * p,
        "instance_number": 64 - 16 * p - z,
    },
    "series, the first without agent": lambda p, z: NUMBERED(p, z) | {"names_agent": p > 0},
    "series, the first called pre": lambda p, z: (
        NUMBERED(p, z) | {"description": "t1_dyn_post" if p else "t1_dyn_pre"}
    ),
    "series with temporal positions": lambda p, z: (
        NUMBERED(2 * p, z) | {"temporal_position": p + 1, "temporal_positions": 4}
    ),
    "a series before, and one after": lambda p, z: (
        {"instance_number": 16 * (p - 1) + z + 1}
        if p
        else {"series_uid": "1.2", "series_number": 10, "description": "VIBRANT PRE"}
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_phases_are_told_apart_and_none_stands_in_for_another(dynamic, layout):
    found = measure(PHASES, *changed(dynamic, LAYOUTS[layout]))
    assert by_phase(found) == pytest.approx(means_of(PHANTOM), rel=1e-12)
    # Three phases would be enough for this role, but each would take its successor's place.
    second = MEANS | {"images": {"main": {"sequence": "dce", "phase": 2}}}
    for phase in range(3):
        assert refusal_of(second, *changed(dynamic, LAYOUTS[layout], phase))[0] == "waits"


def test_series_that_prove_nothing_need_their_count(dynamic):
    def spaced(p, z):
        return NUMBERED(2 * p, z)

    assert refusal_of(PHASES, *changed(dynamic, spaced)) == ("waits", "missing-role")
    found = measure(PHASES, *changed(dynamic, spaced), sequences={"dce": {"phases": 4}})
    assert by_phase(found) == pytest.approx(means_of(PHANTOM))
    for count, expected in ((5, ("waits", "missing-role")), (3, ("refused", "ambiguous-role"))):
        rules = {"dce": {"phases": count}}
        assert refusal_of(PHASES, *changed(dynamic, spaced), sequences=rules) == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda p, z: UNTIMED,
        lambda p, z: {"echo": str(p % 2)},
        lambda p, z: NUMBERED(p, z) | {"names_agent": p > 0, "time_of_day": 60 * min(p, 2)},
        lambda p, z: NUMBERED(p, z) | {"names_agent": p > 0, "image_type": "WFIO"[p]},
        lambda p, z: NUMBERED(p, z) | {"description": "dyn pre" if p < 2 else "dyn"},
    ],
)
def test_what_may_not_be_phases_is_refused(dynamic, change):
    assert refusal_of(PHASES, *changed(dynamic, change)) == ("refused", "ambiguous-role")


def test_any_part_of_the_images_gives_the_same_or_waits(case):
    seg, segmentations, slices = case
    expected, outcomes = measure(BOTH, *case), []
    ordered = sorted(slices, key=lambda s: (s.study_date, s.instance_number))
    for seed in range(40):
        generator = random.Random(seed)
        start = generator.randrange(len(ordered))
        some = ordered[:start] + ordered[start + generator.choice([1, 5, 16, 32]) :]
        some = ordered[: len(ordered) - 16 * seed] if seed < 3 else some
        generator.shuffle(some)
        try:
            outcomes.append(measure(BOTH, seg, segmentations, some) == expected)
        except Incomplete:
            outcomes.append(None)
    assert set(outcomes) == {True, None}


def test_one_multi_frame_image_of_three_phases(tmp_path):
    study = MrStudy.of(PATIENT)
    study.series["dce"][SLICES].update({"RescaleSlope": 1, "RescaleIntercept": 0})
    volume = enhanced(study.series["dce"][SLICES : 2 * SLICES], phases=3)
    volume.SOPClassUID = volume.file_meta.MediaStorageSOPClassUID = uid.EnhancedMRImageStorage
    del study.seg.ReferencedSeriesSequence, study.seg.SourceImageSequence
    for frame in study.seg.PerFrameFunctionalGroupsSequence:
        del frame.DerivationImageSequence
    MrStudy({"dce": [volume]}, study.seg).write(tmp_path)
    params = MEANS | {"images": {"main": {"sequence": "dce", "phase": 2, "subtract": True}}}
    found = measure(params, tmp_path / "seg.dcm", *read(tmp_path), least_enhancement=0)
    assert found == {MEAN: 100}


def test_two_step_equals_whole_volumes_prepared_by_hand(case):
    def whole(image):
        return to_itk(image.voxels().astype(np.float64), image.grid)

    peak = PHANTOM.phases[int(np.argmax(means_of(PHANTOM)))]
    mask = to_itk(PHANTOM.mask.astype(np.uint8), peak.grid)
    by_hand = {
        "": sitk.Normalize(whole(peak)) * 100,
        "role-sub_": whole(peak) - whole(PHANTOM.phases[0]),
        "role-t2_": sitk.Resample(sitk.Normalize(whole(PHANTOM.t2)) * 100, mask),
        "role-adc_": sitk.Resample(whole(PHANTOM.adc), mask),
    }
    found = measure("two-step", *case)
    params = {"imageType": {"Original": {}, "Wavelet": {}}}
    params["featureClass"] = {"firstorder": ["Mean", "Variance", "Median"]}
    for prefix, image in by_hand.items():
        for name, value in library.extract(image, mask, params).items():
            assert found[prefix + name] == pytest.approx(value, rel=1e-4, abs=1e-3), prefix + name
    assert [name for name in found if "VoxelVolume" in name] == ["original_shape_VoxelVolume"]


def test_delta_forest_gives_one_row_of_both_studies_and_their_differences(patient, tmp_path):
    assert nacrad("extract", patient, "--params", "delta-forest", "--out", tmp_path / "t.csv").ok
    (row,) = rows_of(tmp_path / "t.csv")
    assert row["later_segmentation"] == str(patient / "after" / "seg.dcm")
    assert float(row["lesion_volume"]) == pytest.approx(PHANTOM.mask.sum() * 1.4 * 1.4 * 3)
    parameters = Parameters.load(json.loads(row["extraction_parameters"]))
    found, scale = of_row(row), parameters.setting.landmarks
    for phase, earlier in enumerate(["role-before0_", "", "role-before2_", "role-before3_"]):
        before, after = (
            standardised(each.phases[phase], Region.of(each.mask), scale).voxels()[each.mask].std()
            for each in (PHANTOM, TREATED)
        )
        prefixes = earlier, f"role-after{phase}_", f"delta-after{phase}_"
        values = [found[f"{prefix}original_firstorder_StandardDeviation"] for prefix in prefixes]
        assert values == pytest.approx([before, after, after - before])
    assert len(found) == 327


def test_pyradiomics_measures_the_same_roles(radiomics, patient, tmp_path):
    images = BOTH["images"] | {"t2": {"sequence": "t2", "setting": {"normalize": True}}}
    params = {"setting": {"binCount": 16}, "images": images, "regions": ["band:6"]}
    params["featureClass"] = {"shape": ["VoxelVolume"], "glcm": ["Contrast", "Id"]}
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(params))
    for engine in ("nacrad", "pyradiomics"):
        options = "--params", tmp_path / "p.yaml", "--engine", engine
        assert nacrad("extract", patient, *options, "--out", tmp_path / f"{engine}.csv").ok
    ours, theirs = (of_row(rows_of(tmp_path / f"{e}.csv")[0]) for e in ("nacrad", "pyradiomics"))
    assert_same(ours, theirs)
    assert ours["delta-later_original_shape_VoxelVolume"] < 0


def test_either_segmentation_finds_the_same_pair(case, patient):
    _, segmentations, slices = case
    expected = means_of(TREATED)[1] - means_of(PHANTOM)[1]
    for seg in segmentations:
        found = measure(BOTH, seg, segmentations, slices)
        assert found[f"delta-later_{MEAN}"] == pytest.approx(expected)
        assert refusal_of(BOTH, seg, {seg: segmentations[seg]}, slices) == ("waits", "missing-role")
    assert refusal_of(BOTH, *case, days_between=(7, 100)) == ("waits", "missing-role")


def test_a_third_study_needs_a_rule(case, patient):
    seg, segmentations, slices = case
    after = segmentations[patient / "after" / "seg.dcm"]
    fields = {"study_uid": "1.1", "series_uid": "1.2", "frame_uid": "1.3", "study_date": "20200401"}
    midway = [
        replace(s, uid=f"{s.uid}.1", study_description="Interim", **fields)
        for s in slices
        if s.frame_uid == after.frame_uid
    ]
    none = frozenset()
    third = replace(after, frame_uid="1.3", series_uids=none, listed_uids=none, drawn_on=none)
    more = segmentations | {patient / "third": third}, slices + midway
    for each in more[0]:
        assert refusal_of(BOTH, each, *more) == ("refused", "ambiguous-role")
    for rules in (
        {"days_between": (120, 300)},
        {"time_points": dict.fromkeys(("pre-treatment", "post-treatment"), "phantom")},
    ):
        assert measure(BOTH, seg, *more, **rules) == measure(BOTH, *case)
    rules = {"time_points": {"pre-treatment": "baseline"}}
    assert refusal_of(PHASES, *case, **rules) == ("refused", "wrong-time-point")


def test_a_later_study_without_its_baseline_series_waits(case):
    seg, segmentations, slices = case
    own = {"series_uid": "1.2", "series_number": 10, "description": "dyn pre"}
    split = [
        replace(
            s, **own if s.instance_number <= 16 else {"instance_number": s.instance_number - 16}
        )
        for s in slices
        if s.path.parent.name == "dce" and (s.instance_number > 16 or s.study_date == "20200101")
    ]
    assert refusal_of(BOTH, seg, segmentations, split) == ("waits", "missing-role")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([{"label": "Tumour bed"}], 0),
        ([{"label": "Right tumour", "modifiers": ()}, {}], 1),
        ([{}, {"tracking_uid": "1.5"}], 1),
        ([{}, {}], ("refused", "ambiguous-role")),
        ([{"label": "Right tumour", "modifiers": ()}], ("waits", "missing-role")),
        ([{"label": "Breast", "type": None}], ("waits", "missing-role")),
    ],
)
def test_which_segment_is_the_same_lesion(case, patient, later, expected):
    seg, segmentations, slices = case

    def with_segments(path, changes):
        ((own, outline),) = segmentations[path].outlines.items()
        outlines = {replace(own, number=n, **change): outline for n, change in enumerate(changes)}
        return {path: replace(segmentations[path], outlines=outlines)}

    both = with_segments(seg, [{"tracking_uid": "1.5"}])
    both |= with_segments(patient / "after" / "seg.dcm", later)
    if isinstance(expected, tuple):
        assert refusal_of(BOTH, seg, both, slices) == expected
    else:
        (found,) = locate(CaseEngine(Parameters.load(BOTH)), seg, both, slices)
        assert found.lesions["post-treatment"][1].number == expected
        assert not found.settled


def test_another_sequence_that_is_missing_repeated_short_or_elsewhere(case):
    seg, segmentations, slices = case
    params = MEANS | {"images": {"main": None, "t2": {"sequence": "t2"}}}
    t2 = [s for s in slices if "T2" in s.description]
    rest = [s for s in slices if s not in t2]
    again = [replace(s, series_uid="1.2", uid=f"{s.uid}.1", description="STIR") for s in t2]
    for given, expected in {
        (): ("waits", "missing-role"),
        (*t2, *again): ("refused", "ambiguous-role"),
        (*t2[:7],): ("waits", "missing-slices"),
        (*t2[:5], *t2[6:]): ("waits", "missing-slices"),
        tuple(replace(s, frame_uid="1.9") for s in t2): ("refused", "different-frames"),
        tuple(replace(s, patient_key="other") for s in t2): ("waits", "missing-role"),
    }.items():
        assert refusal_of(params, seg, segmentations, [*rest, *given]) == expected
    rules = {"t2": {"description": "T2"}}
    found = measure(params, seg, segmentations, slices + again, sequences=rules)
    assert found == measure(params, *case)


def test_series_stored_flipped_and_a_seg_drawn_on_another(case, tmp_path):
    study = MrStudy.of(PATIENT)
    for image in study.images:
        x, y, z = image.ImagePositionPatient
        x += (image.Columns - 1) * image.PixelSpacing[1]
        image.ImagePositionPatient = [f"{x:.6f}", y, z]
        image.ImageOrientationPatient = [-1, 0, 0, 0, 1, 0]
        image.PixelData = image.pixel_array[:, ::-1].tobytes()
    made = copy.deepcopy(study.series["dce"][:SLICES])
    for image in made:
        image.SeriesInstanceUID, image.SOPInstanceUID = "1.2.3", uid.generate_uid()
        image.SeriesDescription += "_SUB"
    tumour = segment("Tumour", region=codes.SCT.Breast)
    seg = segmentation(made, [PHANTOM.mask[..., ::-1]], [tumour])
    MrStudy({**study.series, "sub": made}, seg).write(tmp_path)
    params = Parameters.load("two-step").document() | MEANS
    found = measure(params, tmp_path / "seg.dcm", *read(tmp_path))
    assert found == pytest.approx(measure(params, *case), rel=1e-4, abs=1e-4)


def test_a_seg_drawn_on_t2_is_resampled_onto_the_main_image(tmp_path):
    study = MrStudy.of(PATIENT)
    inside = resliced(Image.of(PHANTOM.mask, PHANTOM.phases[0].grid), PHANTOM.t2.grid).voxels()
    MrStudy(study.series, segmentation(study.series["t2"], [inside > 0.5])).write(tmp_path / "in")
    assert nacrad(
        "extract", tmp_path / "in", "--params", "two-step", "--out", tmp_path / "t.csv"
    ).ok
    (row,) = rows_of(tmp_path / "t.csv")
    assert (row["mask_resampled"], row["spacing_z"]) == ("yes", "3.0")
    expected = PHANTOM.mask.sum() * 1.4 * 1.4 * 3
    assert float(row["original_shape_VoxelVolume"]) == pytest.approx(expected, rel=0.1)


def test_studies_in_different_planes_are_not_compared(patient, tmp_path):
    turned = (0, 0, -1, 1, 0, 0, 0, -1, 0)  # sagittal
    phases = [Image.of(p.voxels(), replace(p.grid, direction=turned)) for p in TREATED.phases]
    MrStudy.of(PATIENT, True, replace(TREATED, phases=phases)).write(tmp_path / "in")
    options = "--params", "delta-forest", "--out", tmp_path / "t.csv"
    assert (
        "different-planes" in nacrad("extract", patient / "before", tmp_path / "in", *options).err
    )


@pytest.mark.parametrize(
    ("description", "image_type", "expected"),
    [
        ("t1_fl3d_tra_dynaVIEWS_spair", "ORIGINAL\\PRIMARY\\M\\ND", "dce"),
        ("Ph2/Ax Vibrant MultiPhase", "ORIGINAL\\PRIMARY\\OTHER", "dce"),
        ("dyn_eTHRIVE SENSE", "ORIGINAL\\PRIMARY\\M_FFE", "dce"),
        ("t1_fl3d_tra_dyn_SUB_MIP_TRA", "ORIGINAL\\PRIMARY", None),
        ("t1_fl3d_tra_nonFS", "ORIGINAL\\PRIMARY", None),
        ("Ax Vibrant", "DERIVED\\SECONDARY\\PROCESSED", None),
        ("t2_tirm_tra", "ORIGINAL\\PRIMARY", "t2"),
        ("T2W_SPAIR", "ORIGINAL\\PRIMARY", "t2"),
        ("ep2d_diff_tra_ADC", "DERIVED\\PRIMARY\\DIFFUSION\\ADC", "adc"),
        ("Apparent Diffusion Coefficient (mm2/s)", "DERIVED\\SECONDARY", "adc"),
        ("Exponential Apparent Diffusion Coefficient", "DERIVED\\SECONDARY", None),
        ("eADC", "DERIVED\\PRIMARY", None),
        ("ep2d_diff_tra_TRACEW", "DERIVED\\PRIMARY\\DIFFUSION", None),
    ],
)
def test_default_rules(case, description, image_type, expected):
    image = replace(case[2][0], description=description, image_type=image_type)
    fitting = [name for name, rule in DEFAULT_SEQUENCES.items() if rule.fits(image)]
    assert fitting == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("roles: {sequences: {t2: {description: flair}}}", "roles.sequences.t2"),
        ("roles: {sequences: {t2: {description: '('}}}", "regular expression"),
        ("roles: {sequences: {dwi: {phases: 2}}}", "needs a description"),
        ("roles: {days_between: [9, 3]}", "days_between"),
        ("roles: {sequence: {}}", "no such setting"),
        ("sequences: {t2: {description: T2}}", "under the key roles"),
    ],
)
def test_extract_reads_the_rules_of_the_settings_file(patient, tmp_path, text, said):
    (config := tmp_path / "site.yaml").write_text(f"dicom_port: 104\n{text}")
    options = "--params", "two-step", "--config", config, "--out", tmp_path / "t.csv"
    outcome = nacrad("extract", patient / "before", *options)
    assert not outcome.ok
    assert said in outcome.err


def test_a_rule_for_time_points_holds_for_one_image_too(patient, tmp_path):
    (config := tmp_path / "site.yaml").write_text("roles: {time_points: {pre-treatment: baseline}}")
    outcome = nacrad("extract", patient / "after", "--config", config, "--out", tmp_path / "t.csv")
    assert "wrong-time-point" in outcome.err


def test_a_manifest_names_the_earlier_segmentation_and_the_patients_folder(patient, tmp_path):
    (manifest := tmp_path / "m.csv").write_text(
        f"ID,Image,Mask\nA,{patient},{patient}/before/seg.dcm"
    )
    assert nacrad("extract", manifest, "--params", "delta-forest", "--out", tmp_path / "t.csv").ok
    (row,) = rows_of(tmp_path / "t.csv")
    assert (row["patient_id"], len(of_row(row))) == ("A", 327)


def test_rules_survive_json():
    rules = SiteRules(sequences={"dce": {"phases": 5}, "dwi": {"description": 800}})
    again = SiteRules.model_validate_json(rules.model_dump_json())
    assert again.sequence("dce") == DEFAULT_SEQUENCES["dce"].model_copy(update={"phases": 5})
    assert again.sequence("dwi").description == "800"


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_damaged_context_costs_no_slice(patient):
    content = (patient / "before" / "dce" / "0012.dcm").read_bytes()
    damaged = content.replace(b"\x20\x00\x13\x00IS\x02\x0012", b"\x20\x00\x13\x00IS\x02\x00x?")
    (image,) = slices_of(dicom.read(damaged, pixels=False), patient)
    assert (image.instance_number, image.series_number) == (None, 11)


def test_landmarks_are_learnt_and_frozen(patient, tmp_path):
    out = tmp_path / "mine.yaml"
    assert nacrad("landmarks", patient, "--params", "delta-forest", "--out", out).ok
    learnt, expected = Parameters.load(out), []
    for image in (each.phases[2].voxels()[~each.mask] for each in (PHANTOM, TREATED)):
        marks = np.percentile(image[image > image.mean()], [1, *range(10, 100, 10), 99])
        expected.append(1000 * (marks - marks[0]) / np.ptp(marks))
    for role in ("before2", "after2"):
        found = learnt.of_role(role).setting.landmarks
        assert found == pytest.approx(np.mean(expected, axis=0), abs=1e-3)
    assert learnt.features() == Parameters.load("delta-forest").features()
    assert not learnt.agrees_with(Parameters.load("delta-forest"))
    assert "already exists" in nacrad("landmarks", patient, "--out", out).err


def test_without_roles_it_is_the_engine_for_one_image(tmp_path):
    phantom, study = small()
    study.write(tmp_path)
    parameters = Parameters.load()
    ours, native = (kind(parameters, regions=["ring:3"]) for kind in (CaseEngine, NativeEngine))
    assert (ours.digest, ours.margin, ours.names) == (native.digest, native.margin, native.names)
    (found,) = locate(ours, tmp_path / "seg.dcm", *read(tmp_path))
    pair = Image.of(phantom.voxels, phantom.grid), Region.of(phantom.mask)
    assert found.settled
    assert_same(ours.measure(found), native.measure(*pair))
    assert ours.replay(*pair) == native.measure(*pair)


@pytest.mark.parametrize("preset", ["two-step", "delta-forest"])
def test_one_phantom_replays_every_role(preset):
    phantom, parameters = lesion(), Parameters.load(preset)
    pair = Image.of(phantom.voxels, phantom.grid), Region.of(phantom.mask)
    engine = CaseEngine(parameters)
    found = engine.replay(*pair)
    assert list(found) == engine.names
    assert np.isfinite(list(found.values())).all()
    means = [value for name, value in found.items() if name.endswith("original_glcm_Contrast")]
    assert len(set(means)) == len(means) > 3
    # A bundle asks for its own inputs only, under parameters that have been through JSON.
    stored = Parameters.load(json.loads(json.dumps(parameters.document(), sort_keys=True)))
    some = engine.names[-3:]
    assert CaseEngine(stored, some).replay(*pair) == {name: found[name] for name in some}


def test_mr_phantoms_are_valid_and_carry_their_signal(tmp_path):
    options = "--modality", "MR", "--time-points", 2, "--count", 1
    assert nacrad("phantoms", *options, "--out", tmp_path).ok
    for path in tmp_path.glob("*/*/*/0002.dcm"):
        assert run(peer("dciodvfy"), path).stderr.split() == ["MRImage"]
    assert len(list(tmp_path.glob("*/*/*/0002.dcm"))) == 4
    patients = [for_mr(Patient.generate(1, number)) for number in range(24)]
    gains = np.array([(m := means_of(breast(p)))[1] / m[0] for p in patients])
    responded = np.array([p.responded for p in patients])
    assert (gains[responded][:, None] > gains[~responded]).mean() > 0.8


def test_the_real_study_is_split_into_its_three_phases(data, tmp_path):
    folder = data / "breast-mr"
    images = {name: {"sequence": "dce", "phase": n} for n, name in enumerate(["a", "main", "c"])}
    images["sub"] = {"sequence": "dce", "phase": "peak", "subtract": True}
    (tmp_path / "p.yaml").write_text(yaml.safe_dump({"images": images}))
    assert nacrad(
        "extract", folder, "--params", tmp_path / "p.yaml", "--out", tmp_path / "t.csv"
    ).ok
    found = of_row(rows_of(tmp_path / "t.csv")[0])
    # By hand: the SEG's frames by position, and the phases by instance number.
    seg, values = pydicom.dcmread(folder / "tissue-seg.dcm"), [[], [], []]
    frames = {
        round(frame.PlanePositionSequence[0].ImagePositionPatient[0]): pixels
        for frame, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True)
    }
    for image in map(pydicom.dcmread, folder.glob("dce/*.dcm")):
        if (frame := frames.get(round(image.ImagePositionPatient[0]))) is not None:
            inside = 2.0 * frame >= seg.MaximumFractionalValue
            values[(image.InstanceNumber - 1) // 60].extend(image.pixel_array[inside])
    expected = list(map(np.mean, values))
    means = [found[prefix + MEAN] for prefix in ("role-a_", "", "role-c_", "role-sub_")]
    assert means == pytest.approx([*expected, expected[2] - expected[0]])
    assert len(found) == 14 + 4 * 93

    # The preset's landmarks are the mean of this study's.
    out = tmp_path / "learnt.yaml"
    assert nacrad("landmarks", folder, "--params", tmp_path / "p.yaml", "--out", out).ok
    learnt = [Parameters.load(out).of_role(role).setting.landmarks for role in ("a", "main", "c")]
    shipped = Parameters.load("delta-forest").setting.landmarks
    assert shipped == pytest.approx(np.mean(learnt, axis=0), abs=4)
