"""The page at /docs, in a real Chromium that can reach nothing but the service."""

import re

from playwright.sync_api import expect

from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.proxy import proxy_to

KEY = "w" * 16


def test_every_call_runs_as_it_stands_offline_under_a_prefix_and_with_a_key(page, tmp_path):
    config = Config(port=0, data_dir=tmp_path / "data", api_key=KEY)
    with running(config) as server, proxy_to(server.url) as proxy:
        page.route(re.compile(f"^(?!{re.escape(proxy.url)}/)"), lambda route: route.abort())
        page.goto(f"{proxy.url}/docs")
        page.get_by_role("button", name="Authorize").click()
        page.locator(".modal-ux input").fill(KEY)
        page.keyboard.press("Enter")
        page.locator(".close-modal").click()

        statuses, exported = {}, None
        for call in page.locator(".opblock").all():
            heading = call.locator(".opblock-summary-control")
            title = " ".join(heading.inner_text().replace("\u200b", "").split()[:2])
            heading.dispatch_event("click")
            call.locator(".responses-table").wait_for()  # the viewer reads a call once it is opened
            if title.endswith("/import"):
                call.locator("input[type=file]").set_input_files(exported)
            with page.expect_response(re.compile("/lab/radar/(?!console/)")) as answer:
                call.locator("button.execute").dispatch_event("click")
            if title.endswith("/export"):
                with page.expect_download() as download:
                    call.get_by_text("Download file").click()
                exported = download.value.path()
            shown = call.locator(".live-responses-table tbody .response-col_status")
            expect(shown).to_contain_text(str(answer.value.status))
            statuses[title] = answer.value.status
            heading.dispatch_event("click")

        paths = page.request.get(f"{proxy.url}/openapi.json").json()["paths"]
    assert set(statuses) == {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert {title: status for title, status in statuses.items() if status >= 300} == {}
