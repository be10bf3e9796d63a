"""The page at /docs, in a real Chromium that can reach nothing but the service."""

import re

from playwright.sync_api import expect

from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.proxy import proxy_to

KEY = "w" * 16
# One call of each kind, as the viewer is slow. test_openapi.py runs every example without it.
TRIED = [
    ("put", ""),
    ("post", "/learn"),
    ("get", "/export"),
    ("post", "/import"),
    ("get", "/decisions"),
    ("delete", ""),
]


def test_calls_run_as_they_stand_offline_under_a_prefix_and_with_a_key(page, tmp_path):
    config = Config(port=0, data_dir=tmp_path / "data", api_key=KEY)
    with running(config) as server, proxy_to(server.url) as proxy:
        page.route(re.compile(f"^(?!{re.escape(proxy.url)}/)"), lambda route: route.abort())
        page.goto(f"{proxy.url}/docs/")
        page.get_by_role("button", name="Authorize").click()
        dialog = page.locator(".modal-ux")
        dialog.locator("input").fill("a wrong key")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("does not accept this key")
        expect(dialog).not_to_contain_text("Authorized")
        dialog.locator("input").fill(KEY)
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("Authorized")
        expect(dialog).not_to_contain_text("does not accept this key")
        page.locator(".close-modal").click()

        exported = None
        for method, tail in TRIED:
            path = page.locator(f'[data-path="/v1/models/{{name}}{tail}"]')
            call = page.locator(f".opblock-{method}", has=path)
            call.locator(".opblock-summary-control").dispatch_event("click")
            call.locator(".responses-table").wait_for()  # the viewer reads a call once it is opened
            if tail == "/import":
                call.locator("input[type=file]").set_input_files(exported)
            call.locator("button.execute").dispatch_event("click")
            status = call.locator(".live-responses-table tbody .response-col_status")
            expect(status).to_have_text(re.compile(r"^\s*20\d"))
            if tail == "/export":
                with page.expect_download() as download:
                    call.get_by_text("Download file").click()
                assert download.value.suggested_filename == "example-v1.model"
                exported = download.value.path()
            call.locator(".opblock-summary-control").dispatch_event("click")
        expect(page.locator(".opblock").last).to_have_class(re.compile("opblock-delete"))
