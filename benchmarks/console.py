"""The console's pages in Chromium, and the API, with a short and a long record."""

import statistics
import time

from playwright.sync_api import sync_playwright

from node_load import ON_RECORD, fill_record
from support.command import ROOT, nacrad, peer
from support.network import HOST, Node, Pacs, password, until
from support.studies import everything, small


def pages(data, scratch):
    pacs, folder, (_, study) = Pacs(), scratch / "data", small()
    node = Node(folder, model="demo", send_to=pacs.address)
    key = password(folder, role="admin")
    nacrad("model", "shadow", ROOT / "tests" / "released" / "bundle-1.zip", "--data", folder)
    given = {"patient_id": study.seg.PatientID, "values": {"er": 1}, "outcomes": {"response": 1}}
    node.api(key, "/clinical", given)
    node.send(everything(study))
    node.wait_for("card delivered")
    until(lambda: node.api(key, "/status")[1]["unscored"] == 0)
    shadow = node.api(key, "/status")[1]["shadow"]["checksum"]
    paths = {
        "Status": "/",
        "Cases": "/cases",
        "Cases in a state": "/cases?state=predicted",
        "A search that fits all": "/cases?q=phantom",
        "A search that fits none": "/cases?q=nobody",
        "A case, with its card": "/cases/1",
        "Models": "/models",
        "A shadow model": f"/models/{shadow}",
    }
    times = {name: [] for name in paths}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=peer("chromium"))
        page = browser.new_page(extra_http_headers={"Authorization": f"Bearer {key}"})
        for count in (0, ON_RECORD):
            if count:
                fill_record(folder, count)
            for name, path in paths.items():
                address = f"http://{HOST}:{node.http_port}{path}"
                times[name].append(statistics.median(load(page, address) for _ in range(5)))
    assert node.api(key, f"/models/{shadow}")[1]["outcomes"]["unseen"]["patients"] == 2000
    print(f"\n| Page | 1 case | {ON_RECORD:,} cases |\n|---|---|---|")
    for name, (few, many) in times.items():
        print(f"| {name} | {few * 1000:.0f} ms | {many * 1000:.0f} ms |")
    node.stop()
    pacs.stop()


def load(page, address):
    start = time.perf_counter()
    assert page.goto(address).ok
    return time.perf_counter() - start
