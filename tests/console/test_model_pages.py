"""The pages of the models tell the truth, and their buttons do only what they name."""

import os
import re

from playwright.sync_api import expect

from support.command import nacrad
from support.models.bundles import bundle, stored_copy, zipped
from support.network import until
from support.studies import everything, small


def test_an_admin_changes_models_and_a_clinician_reads(serve, pacs, console, tmp_path):
    page, data, main = console.page, tmp_path / "data", console.page.locator("main")
    old = bundle(tmp_path / "old", name="local")
    new = bundle(tmp_path / "new", name="local", useful=["clinical"])
    old_title, new_title = (f"local, version 1 ({each[:12]})" for each in (old, new))
    bundle(tmp_path / "chance", useful=())
    assert nacrad("model", "activate", tmp_path / "old", "--data", data).ok
    node = serve("--model", tmp_path / "chance")
    node.send(everything(small()[1]))
    done, problems = page.get_by_role("status"), page.get_by_role("alert")

    def upload(content):
        file = {"name": "bundle.zip", "mimeType": "application/zip", "buffer": content}
        page.get_by_label("The bundle's zip").set_input_files(file)
        console.press("Upload")

    def files():
        return [path for name in ("models", "incoming") for path in (data / name).iterdir()]

    console.open(node, "/models", "admin")
    expect(problems).to_contain_text(re.compile("better than chance.*The live model stays"))
    expect(page.get_by_role("button", name="Activate")).to_have_count(0)
    pacs.next()
    before = files()
    for content, cause in [(b"%PDF", "not a zip"), (zipped(tmp_path / "new")[:-99], "cut short")]:
        upload(content)
        expect(problems.first).to_contain_text(cause)
        assert files() == before
    upload(zipped(tmp_path / "new", padding=[os.urandom(2 << 20)]))
    expect(done).to_contain_text(f"Verified and added {new_title}")

    console.press(f"Activate {new_title}")
    expect(done).to_contain_text(re.compile(r"clinical \(AUC 0.\d\d\).*only once these values"))
    console.check_readable("models-activated")
    with page.expect_navigation(timeout=120_000):
        button = page.get_by_role("button", name=f"Roll back to {old_title}")
        fields = button.evaluate("b => Object.fromEntries(new FormData(b.form, b))")
        # The first click of two reaches the service, and the browser drops its answer.
        assert page.request.post(f"{console.address}/models", form=fields, timeout=120_000).ok
        button.click(timeout=120_000)
    expect(done).to_contain_text(f"That is done already. The live model is {old_title}")

    assert nacrad("model", "shadow", new, "--data", data).ok
    console.press("Roll back to no model")
    expect(problems.first).to_contain_text(f"Not done. The shadow model is now {new_title}")
    console.press("Roll back to no model")
    expect(problems).to_contain_text(f"{old_title} will no longer be live")
    console.check_readable("models-confirm")
    page.get_by_role("link", name="No, change nothing").click()
    expect(page.get_by_role("row", name=old_title)).to_contain_text("live")
    expect(main.get_by_role("listitem").filter(has_text="Rolled back")).to_contain_text("root@")

    until(lambda: console.go(f"/models/{new}") and not done.count())
    expect(page.get_by_role("row", name="imaging")).to_contain_text("the images")
    expect(main).to_contain_text("only once these values")
    console.check_readable("model-shadow")
    stored_copy(data, new).write_bytes(b"damaged")
    page.reload()
    expect(problems).to_contain_text("Add the same bundle again")
    expect(done).to_contain_text("partial or out of date")
    console.check_readable("model-damaged")

    console.press("Log out")
    console.open(node, "/models")
    expect(main).to_contain_text("Only an admin can change models")
    expect(page.get_by_role("row", name=new_title)).to_contain_text("faulty")
    expect(main.get_by_role("button")).to_have_count(0)
    console.check_readable("models-clinician")
    for path in ("/models", f"/models/{new}"):
        console.go(path)
        expect(main).not_to_contain_text(re.compile("nacrad |Add the same|allow_chance|API"))

    console.press("Log out")
    console.open(node, "/models", "admin")
    upload(zipped(tmp_path / "new"))
    expect(done).to_contain_text(f"Repaired {new_title}")
    console.press(f"Stop shadowing with {new_title}")
    console.press("Roll back to no model")
    console.press("Yes, go to no model")
    expect(done).to_contain_text("No model is live, so cases get measurements only")
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)
    console.check_readable("models-none")
    console.go(f"/models/{new}")
    expect(done).to_contain_text("neither live nor the shadow")
    assert "Traceback" not in node.log
