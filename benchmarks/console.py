"""The console's pages in Chromium, with a short record, a long one, and one in trouble."""

import statistics
import time

from playwright.sync_api import sync_playwright

from node_load import ON_RECORD, fill_record, pile_up_trouble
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
        "Several words that fit none": "/cases?q=Anna+Phantom,+Müller-Lüdenscheidt",
        "Undelivered": "/cases?filter=undelivered",
        "Withheld": "/cases?filter=withheld",
        "Lacks receptors": "/cases?filter=lacks-receptors",
        "Lacks an outcome": "/cases?filter=lacks-outcome",
        "Retracted": "/cases?state=retracted",
        "Waits for a worker": "/cases?filter=queued",
        "A search, a state and all filters": "/cases?q=phantom&state=predicted&filter=undelivered"
        "&filter=withheld&filter=lacks-receptors&filter=lacks-outcome",
        "A case, with its card": "/cases/1",
        "Models": "/models",
        "A shadow model": f"/models/{shadow}",
    }
    times = {name: [] for name in paths}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=peer("chromium"))
        page = browser.new_page(extra_http_headers={"Authorization": f"Bearer {key}"})

        def fall_behind():
            assert node.api(key, f"/models/{shadow}")[1]["outcomes"]["unseen"]["patients"] == 2000
            pacs.stop()
            pile_up_trouble(folder, ON_RECORD // 5)
            node.api(key, "/cases/1/retry", {})  # This wakes the delivery.

        for prepare in (lambda: None, lambda: fill_record(folder, ON_RECORD), fall_behind):
            prepare()
            for name, path in paths.items():
                address = f"http://{HOST}:{node.http_port}{path}"
                times[name].append(statistics.median(load(page, address) for _ in range(5)))
    print(f"\n| Page | 1 case | {ON_RECORD:,} cases | All of them undelivered |\n|---|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {' | '.join(f'{each * 1000:.0f} ms' for each in seconds)} |")
    node.stop()


def load(page, address):
    start = time.perf_counter()
    assert page.goto(address).ok
    return time.perf_counter() - start
