"""The form takes pathology's wording, lists every slip, and keeps what was typed."""

from playwright.sync_api import expect

from nacrad_service.commands.options import shell_user
from nacrad_service.store import models
from support.studies import everything, small


def test_the_form(serve, pacs, console, tmp_path):
    node, (_, study), page = serve("--model", "demo", workers=1), small(), console.page
    node.send(everything(study))
    pacs.next()
    with shell_user(None, tmp_path / "data") as user, user.database.transaction() as db:
        marker = {"label": "ki67", "negative_class": "below 14", "positive_class": "14 or more"}
        models.add(db, models.summaries(db)[0] | marker | {"checksum": "0" * 64}, "series", "test")
        graded = {
            "label": "grades",
            "negative_class": "non-responder",
            "positive_class": "responder",
        }
        graded["response_columns"] = {"size": ["tumour_size", "size_post"], "cellularity": None}
        models.add(db, models.summaries(db)[0] | graded | {"checksum": "1" * 64}, "series", "test")
    console.open(node, "/cases/1")

    def field(label):
        return page.get_by_label(label, exact=True)

    def fill(cells):
        for label, text in cells.items():
            field(label).fill(text)

    outcome = field("Outcome: response")
    expect(outcome.get_by_role("option")).to_have_text(["", "yes", "no", "unknown"])
    expect(field("Outcome: size_post (mm)")).to_be_visible()
    expect(field("Outcome: responder")).to_have_count(0)
    console.check_readable("form-empty")
    good = {"Oestrogen receptor": "Positive (5%, weak)", "Outcome: ki67 (measured)": "35 %"}
    bad = {
        "Progesterone receptor": 'Allred 3"><b>',
        "HER2": "1",
        "Tumour size (mm)": "3.5",
        "Treatment began on": "2207-01-05",
    }
    fill(good | bad)
    outcome.select_option("yes")
    console.press("Save")
    for cause in ("is not a value of pr", "'1' is ambiguous", "'3.5' is ambiguous", "2207-01-05"):
        expect(page.get_by_role("alert")).to_contain_text(cause)
    for label, text in (good | bad).items():
        expect(field(label)).to_have_value(text)
        assert (field(label).get_attribute("aria-invalid") == "true") == (label in bad)
    expect(outcome).to_have_value("yes")
    console.check_readable("form-refused")

    fill(dict(zip(bad, ("<1%", "1", "3,5 cm", ""), strict=True)))
    field("A bare 1 for HER2 is").select_option("the score 1+")
    console.press("Save")
    expect(page.get_by_role("status")).to_contain_text(
        "Saved: ER positive (low); PR negative; HER2 negative; tumour size 35; response yes; "
        "ki67 35%. The case is being scored again"
    )
    console.check_readable("form-saved")

    fill({"HER2": "2+", "Its ISH or FISH result": "not amplified"})
    console.press("Save")
    expect(page.get_by_role("status")).to_have_text("Nothing has changed.")
    outcome.select_option("no")
    console.press("Save")
    expect(page.get_by_role("status")).to_have_text("Saved: response no.")

    # The API reads by the same rules.
    given = {"patient_id": study.seg.PatientID, "values": {"her2": 1}}
    status, answer = node.api(console.password, "/clinical", given)
    assert (status, "'1' is ambiguous" in answer["error"]) == (422, True)
    assert node.api(console.password, "/clinical", given | {"coding": {"her2": "status"}})[0] == 200
