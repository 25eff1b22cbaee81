"""Users' text stays text on each page, and each role can do only what it may."""

from playwright.sync_api import expect

from nacrad.bundle.archive import read_archive, write_archive
from support import reports
from support.command import ROOT, nacrad
from support.network import HOST, password
from support.studies import everything, small

MARKUP = "<img src=x onerror=alert(1)>\"'<b>{{7*7}}"


def test_a_clinician_and_an_admin(serve, pacs, page, tmp_path):
    node, data, (_, study) = serve("--model", "demo"), tmp_path / "data", small()
    address, requested, complaints = f"http://{HOST}:{node.http_port}", [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("dialog", lambda dialog: complaints.append(dialog.message) or dialog.dismiss())
    page.on("console", lambda said: "Policy" in said.text and complaints.append(said.text))
    for dataset in everything(study):
        dataset.PatientName = MARKUP
    study.seg.SegmentSequence[0].SegmentLabel = f"Tumour {MARKUP}"
    node.send([*everything(study), *everything(small(2)[1])])
    first = min(pacs.next(), pacs.next(), key=lambda report: report.PatientID)

    def log_in(name, secret):
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(secret)
        page.get_by_role("button", name="Log in").click()

    assert page.goto(f"{address}/cases/1").status == 401
    secret = password(data, "ann", "clinician")
    log_in("ann", "wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    log_in("ann", secret)
    page.get_by_role("link", name="Cases").click()
    page.get_by_role("searchbox").fill("onerror")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    page.get_by_role("link", name="Case 1").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    expect(page.get_by_text(f"(Tumour {MARKUP})")).to_be_visible()
    expect(page.get_by_alt_text("The result card")).to_have_js_property("naturalWidth", 1280)
    expect(page.get_by_role("cell", name="Delivered: report")).to_be_visible()

    for label in ("Oestrogen receptor", "Progesterone receptor", "HER2"):
        page.get_by_label(label, exact=True).fill("positive")
    for label, value in {"Tumour size": MARKUP, "Nottingham": "2", "N stage": "1"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("is not a value of tumour_size")
    expect(page.get_by_label("Tumour size")).to_have_value(MARKUP)
    page.get_by_label("Tumour size").fill("25")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("scored again")
    assert reports.replaced(pacs.next()) == first.SOPInstanceUID

    page.get_by_role("button", name="Retry").click()
    node.wait_for("Case 1: its result stands")
    page.get_by_label("Why the result is wrong").fill(MARKUP)
    page.get_by_role("button", name="Retract").click()
    assert reports.codes(pacs.next()) == ["retracted"]
    page.reload()
    assert page.locator("img[src=x], b:text-is('{{7*7}}')").count() == 0
    expect(page.get_by_text(f"retracted: {MARKUP}")).to_be_visible()

    # With her cookie, but not from her page.
    assert page.request.post(f"{address}/cases/2/retract", form={"reason": "x"}).status == 400
    assert page.request.get(f"{address}/api/v1/cases").status == 401
    token = page.locator("[name=csrf]").first.input_value()
    change = {"csrf": token, "action": "rollback"}
    assert page.request.post(f"{address}/models", form=change).status == 403
    cookies = page.context.cookies()
    page.get_by_role("button", name="Log out").click()
    page.context.add_cookies(cookies)
    assert page.goto(address).status == 401

    archive = read_archive(ROOT / "models" / "demo")
    files = archive.files | {"report.html": b"<p>Harmless<script>document.body.remove()</script>"}
    files["supplement-1.html"] = b"<p>Validated elsewhere"
    write_archive(tmp_path / "other", archive.manifest.model_copy(update={"name": MARKUP}), files)
    assert nacrad("model", "shadow", tmp_path / "other", "--data", data).ok
    log_in("root", password(data, "root", "admin"))
    page.get_by_role("link", name="Status").click()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", name="Against the live model")).to_be_visible()
    assert complaints == []
    page.get_by_role("link", name="Training report").click()
    expect(page.get_by_text("Harmless")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="Supplement 1").click()
    expect(page.get_by_text("Validated elsewhere")).to_be_visible()
    page.goto(f"{address}/models")
    page.get_by_role("button", name="Activate").click(timeout=60_000)
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("live")

    assert nacrad("users", "remove", "root", "--data", data).ok
    assert page.reload().status == 401
    assert all(url.startswith(address) for url in requested)
    assert (
        f"http:ann@{HOST}" in nacrad("audit", "--patient", study.seg.PatientID, "--data", data).out
    )
    assert "onerror" not in node.log.replace(f"model {MARKUP[:28]}", "")
