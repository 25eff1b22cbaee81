"""These are histories that release 0.2.0 got wrong, step by step."""

import contextlib
import errno

import pytest

from nacrad import Refusal
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.deleting.holdings import Holdings
from nacrad_service.store.received import segmentations
from simulation.histories import DAY, Story
from simulation.stand_ins import SLICES


@pytest.fixture
def story(stand_ins):
    """The first study has been sent. In the end, all that holds for any history must hold."""
    found = Story()
    for name in (*range(SLICES), "first"):
        found.send(0, name)
    with contextlib.closing(found.site):
        yield found
        found.comes_to_rest()


def reports_at(story, name):
    return [
        found for (_, form), found in story.site.archives[name].stored.items() if form == "report"
    ]


def numbers_at(story, name):
    return [report["number"] for report in reports_at(story, name)]


@pytest.mark.parametrize("change", ["correction", "retraction"])
def test_a_removed_destination_hands_on_nothing_older(story, change):
    story.the_destinations_change("AB")
    story.an_archive_changes_its_mood("A", "down")
    story.site.work()
    if change == "correction":
        story.send(0, "edited")
    else:
        story.a_case_is_retracted(0, "Wrong", None)
    story.site.work()
    story.the_destinations_change("B")
    story.comes_to_rest()
    assert numbers_at(story, "B") == [1, 2]


def test_a_destination_that_comes_back_gets_only_what_is_current(story):
    story.site.work()
    story.the_destinations_change("B")
    for drawing in ("edited", "left"):
        story.send(0, drawing)
        story.site.work()
    story.the_destinations_change("A")
    story.site.work()
    first, last = reports_at(story, "A")
    assert (last["number"], last["replaces"][0], len(last["replaces"])) == (3, first["uid"], 2)


def test_a_retraction_in_the_middle_of_a_backlog(story):
    story.an_archive_changes_its_mood("A", "down")
    for name in (*range(SLICES), "first"):
        story.send(1, name)
    story.site.work()
    story.a_case_is_retracted(0, "Wrong", "while a file is sent")
    story.comes_to_rest()
    assert [r["codes"] for r in reports_at(story, "A") if r["study"] == 1] == [["retracted"]]


def test_a_report_that_is_rejected_for_ever_does_not_hold_up_its_retraction(story):
    story.the_service_works_a_little(2, delivers=False)
    story.an_archive_rejects_a_file_for_ever(0, "report")
    story.site.work()
    story.a_case_is_retracted(0, "Wrong", None)
    story.site.work()
    assert [report["codes"] for report in reports_at(story, "A")] == [["retracted"]]


def test_a_value_between_the_crop_and_the_purge_is_scored_from_what_is_stored(story):
    story.the_purge_comes_late("before the worker reads", None)
    assert not story.site.cases()[0].holds_images
    story.a_value_is_entered(0, "positive", None)
    story.site.work()
    assert not story.site.folder.series("0.ct").exists()
    assert reports_at(story, "A")[-1]["lesions"]["left"][1]["hr"] == "positive"


def test_other_pixels_that_come_and_go_during_a_retraction_are_heeded(story):
    story.a_week_passes()
    story.a_case_is_retracted(0, "Wrong", None)
    story.an_image_arrives(0, 1, changes=True, moment=None)
    story.comes_to_rest()
    story.a_week_passes()
    story.a_case_is_retracted(0, None, None)
    story.comes_to_rest()
    assert reports_at(story, "A")[-1]["codes"] == ["missing-images"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("step", [-7200, 3600, 365 * DAY])
def test_a_step_of_the_clock_changes_no_period(story, step, restarts):
    story.send(1, "first")
    story.send(1, 0)
    story.site.work()
    story.the_clock_is_set(step)
    if restarts:
        story.site.restart()
    story.time_passes(590)
    assert [case.state for case in story.site.cases()] == ["waiting", "measured"]
    assert len(list(story.site.folder.series("0.ct").iterdir())) == SLICES
    story.time_passes(20)
    assert story.site.cases()[0].state == "refused"
    story.time_passes(7 * DAY - 700)
    assert story.site.folder.series("0.ct").exists()
    story.time_passes(200)
    assert not story.site.folder.series("0.ct").exists()


def test_on_a_full_disk_the_images_go_even_without_a_crop(story, monkeypatch):
    def write(folder, path, content):
        if folder.series("0.ct").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        really_write(folder, path, content)

    story.site.work()
    really_write = DataFolder.write
    monkeypatch.setattr(DataFolder, "write", write)
    monkeypatch.setattr(DataFolder, "is_nearly_full", lambda folder: True)
    story.site.clock.elapsed += 8 * DAY
    for name in (*range(SLICES), "first"):  # This result cannot be written, and is always due.
        story.send(1, name)
    for _ in range(8):
        for part in (story.site.workers[0], story.site.retention):
            with contextlib.suppress(OSError):
                part.step()
        story.site.clock.elapsed += 60
    story.site.work()
    assert [report["study"] for report in reports_at(story, "A")] == [0, 1]


def test_a_series_takes_only_so_many_segmentations(story, monkeypatch):
    monkeypatch.setattr(segmentations, "MOST_ON_ONE_SERIES", 2)
    for drawing in ("edited", "first", "edited"):
        story.send(0, drawing)
    with pytest.raises(Refusal, match="already have 2 segmentations"):
        story.send(0, "left")


def test_an_outline_under_a_mistyped_id_is_refused_alone(story):
    story.site.work()
    story.patient[0] = "RIGHT-ID"
    story.send(0, "edited")
    story.comes_to_rest()
    first, refusal = reports_at(story, "A")
    assert (refusal["codes"], refusal["replaces"]) == (["different-patients"], [])
    story.erase(0, "RIGHT-ID", with_outlines=True)
    assert [case.result_uid for case in story.site.cases()] == [first["uid"]]


def test_a_retracted_case_stays_so_under_a_corrected_id_without_its_reason(story):
    story.site.work()
    story.a_case_is_retracted(0, "This is not WRONG-ID", None)
    story.site.work()
    story.the_patient_is_corrected("all", 0)
    story.comes_to_rest()
    assert [(r["patient"], r["codes"]) for r in reports_at(story, "A")[1:]] == [
        (patient, ["retracted"]) for patient in ("WRONG-ID", "RIGHT-ID")
    ]
    story.erase(0, "WRONG-ID", with_outlines=False)


def test_an_erasure_tells_of_the_retraction_that_it_cancels(story):
    def unretracted():
        with story.site.shell.reading() as db:
            return Holdings.of(db, "WRONG-ID", None).unretracted

    story.site.work()
    assert unretracted() == 0
    story.an_archive_changes_its_mood("A", "down")
    story.the_patient_is_corrected("all", 0)
    assert unretracted() == 1
    story.time_passes(20)
    assert unretracted() == 1
    story.comes_to_rest()
    assert unretracted() == 0
