"""A clinician finds her cases, is told of trouble, and keeps her login."""

import re

from playwright.sync_api import expect

from support.analyses import bilateral, outlined
from support.command import nacrad
from support.network import Pacs, free_port, password, until
from support.studies import everything, segment, small

LONG = {
    "PatientID": "DE-UKHD-2026-0000481516234200-7731",
    "IssuerOfPatientID": "UNIVERSITAETSKLINIKUM_HEIDELBERG",
    "AccessionNumber": "RAD2026120100417",
}


def named(study, name, **more):
    for dataset in everything(study):
        dataset.SpecificCharacterSet, dataset.PatientName = "ISO_IR 192", name
        for key, value in more.items():
            setattr(dataset, key, value)
    return study


def test_cases_status_and_login(serve, running, console, tmp_path):
    page, data, port = console.page, tmp_path / "data", free_port()
    settings = {"send_to": f"PACS@127.0.0.1:{port}", "http_port": free_port(), "quiet_seconds": 600}
    node = serve("--model", "demo", **settings)
    phantom, masks = bilateral()
    breasts = [outlined(phantom, [masks[side]], [segment("Tumour")]) for side in masks]
    long_name = "MÜLLER-LÜDENSCHEIDT^ÄNNE MARIA THERESIA"
    first = named(small(1)[1], long_name, **LONG)
    node.send(everything(first))
    node.send(everything(named(small(2)[1], "ИВАНОВА^ОЛЬГА")))
    node.send(named(small(3)[1], "Yamada^Hanako=山田^花子").images)
    for study in breasts:
        node.send(everything(named(study, "SCHMIDT^ANNA")))
    node.wait_for(r"Case \d: (predicted|measured)", 4)
    node.wait_for("not delivered")

    def search(typed):
        page.get_by_role("searchbox").fill(typed)
        console.press("Search")
        return page.get_by_role("row").filter(has=page.get_by_role("link"))

    console.open(node, "/")
    warning = page.get_by_role("alert").filter(has_text="Delivery to PACS")
    expect(warning).to_contain_text("is failing")
    expect(page.get_by_text("The service is ready")).to_have_count(0)
    assert node.get("/readyz")[0] == 200
    assert node.api(console.password, "/status")[1]["warnings"][0]["code"] == "delivery"
    console.check_readable("status")
    warning.get_by_role("link").click()
    expect(page.get_by_role("link", name=re.compile(r"Case \d"))).to_have_count(4)
    console.check_readable("cases-undelivered")

    console.go("/cases")
    for typed, found in {"Müller": "ÄNNE", "Muller": "ÄNNE", "Иванова": "ОЛЬГА"}.items():
        expect(search(typed)).to_contain_text([found])
    rows = search("Anna Schmidt")
    assert sorted(rows.locator("[data-label=Side]").all_inner_texts()) == ["left", "right"]
    search("hanako 山田")
    expect(page.get_by_role("table", name="Images that wait")).to_contain_text("Hanako=山田 花子")
    console.check_readable("cases-unclaimed")
    assert "Hanako" in nacrad("cases", "list", "hanako", "--data", data).out

    assert nacrad("cases", "retract", 2, "--reason", "Wrong lesion", "--data", data).ok
    node.wait_for("Case 2: refused")
    expect(search("иванова").locator(".tag")).to_have_text(["retracted"])
    assert "retracted" in nacrad("cases", "list", "--state", "retracted", "--data", data).out
    first.images[0].ImageComments = "Sent again"
    node.send(first.images[:1])
    expect(search("mueller").locator(".tag")).to_have_text(["out of date"])
    page.get_by_label("Lacks receptors").check()
    expect(search("")).to_have_count(3)
    console.go("/cases")
    console.check_readable("cases")

    console.go("/cases/1")
    node.stop()
    running(Pacs(port))
    node = serve("--model", "demo", **settings)
    console.press("Retry")
    expect(page.get_by_role("status")).to_contain_text("queued")

    secret = password(data, "ann", "clinician")
    console.press("Retry")
    expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
    console.check_readable("login")
    console.log_in("ann", "wrong")
    console.log_in("ann", secret)
    assert page.url == f"{console.address}/cases/1"
    expect(page.get_by_role("status")).to_contain_text("was not saved")

    console.press("Log out")
    console.go("/cases/3")
    console.log_in("ann", secret)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Case 3")
    assert console.go("/cases/99").status == 404
    console.check_readable("error")
    page.get_by_role("link", name="list of cases").click()
    until(lambda: not node.metric("nacrad_outbox_pending"))
    console.go("/")
    expect(page.get_by_text("Delivery to")).to_have_count(0)
