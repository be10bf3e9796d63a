"""The page in a real Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.browser import LAPTOP, PHONE, chromium, chromium_path
from tests.support.console import KNOWN, RADAR, STRANGER, fly, samples, share_named, stream
from tests.support.fixtures import only_on

pytestmark = pytest.mark.skipif(not chromium_path(), reason="Chromium is not installed")
expect.set_options(timeout=60_000)

ODD_LABELS = ["<b>x</b>", "=1+1", "歼-10", '"><img src=x>' + "w" * 100]
COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(data.buffer)).size;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of its own policy, or a call to another host."""
    page, faults, hosts = browser.new_page(viewport=LAPTOP), [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert faults == []
    assert len(hosts) == 1


def verdict(page, track):
    return page.locator("#tracks tr", has=page.get_by_text(track, exact=True)).locator("td").nth(1)


def test_watch_see_an_unknown_target_name_it_and_undo(page, server, client, model):
    page.goto(f"{server.url}/?model={model}")
    expect(page.locator("#coverage span")).to_have_text(list(KNOWN))
    fly(client, model, KNOWN[1], "friend", looks=120)
    expect(verdict(page, "friend")).to_have_text(KNOWN[1])
    expect(page.locator("#stored-name")).to_contain_text(KNOWN[1])
    expect(page.locator("#rate b")).not_to_have_text("0")
    assert page.locator("canvas.levels").evaluate(COLOURS) > 100
    expect(page.locator("#drift")).to_be_hidden()

    fly(client, model, STRANGER, "stranger")
    expect(verdict(page, "stranger")).to_have_text("unknown")
    expect(page.locator("#drift")).to_contain_text("above the calibrated range")
    group = page.locator("#groups li")
    expect(group).to_contain_text("stranger")
    group.get_by_label("Class name").fill("drone")
    group.get_by_role("button", name="Enrol").click()
    expect(page.locator("#coverage span")).to_have_text([*KNOWN, "drone"])
    expect(group).to_have_count(0)

    fly(client, model, STRANGER, "returns", seed=1)
    expect(verdict(page, "returns")).to_have_text("drone")

    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#coverage span")).to_have_text(list(KNOWN))
    expect(group.first).to_contain_text("stranger")
    assert share_named(fly(client, model, STRANGER, "again", seed=2), None) > 0.7
    expect(verdict(page, "again")).to_have_text("unknown")


@only_on("sqlite")
def test_names_stay_text_and_fit_a_narrow_screen(page, server, client, name):
    client.create(name)
    known = RADAR.echoes(1600, labels=RADAR.names[:4] * 400)
    client.learn(name, known.profiles, ODD_LABELS * 400, known.aspects)
    for aircraft, label in zip(RADAR.names, ODD_LABELS, strict=False):
        fly(client, name, aircraft, f"<i>{label}", looks=15)
    stream(client, name, known.profiles[:1], ids=["<b>x</b>"])
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/?model={name}")
    expect(page.locator("#coverage span")).to_have_text(sorted(ODD_LABELS))
    expect(page.locator("#tracks td:nth-child(2)")).to_have_text(sorted(ODD_LABELS))
    expect(page.locator("#stored-name")).to_contain_text("<b>x</b>")

    page.locator("#decisions button").first.click()
    expect(page.get_by_label("Track or echo id")).to_have_value("<b>x</b>")
    page.get_by_label("True class").fill("<b>x</b>")
    page.get_by_role("button", name="Teach").click()
    expect(page.locator("#toast")).to_contain_text("Learned 1 echo as <b>x</b>.")
    expect(page.locator("#lessons span")).to_have_text("<b>x</b>")
    expect(page.locator("#accuracy b")).to_have_text("100.0%")
    assert page.locator("b:text-is('x'), main img, td i").count() == 0
    for width in (PHONE["width"], 800, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@only_on("sqlite")
def test_a_group_holds_still_while_it_is_named_and_a_refusal_is_shown(page, server, client, model):
    fly(client, model, STRANGER, "first", looks=30)
    page.goto(f"{server.url}/?model={model}")
    page.get_by_label("Class name").fill("unknown")
    fly(client, model, RADAR.names[4], "larger", looks=90)
    expect(verdict(page, "larger")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("is what rejected echoes are called")
    expect(page.locator("#groups li")).to_have_text([re.compile("first")])
    page.get_by_role("button", name="Regroup").click()
    expect(page.locator("#groups li")).to_have_text([re.compile("larger"), re.compile("first")])
    assert len(samples(client, model)) == 3


def test_keys_an_empty_service_and_an_outage(page, tmp_path):
    def connect(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    config = Config(port=0, data_dir=tmp_path, api_key="w" * 16, read_key="r" * 16)
    with running(config) as server, Client(server.url, api_key="w" * 16) as client:
        page.goto(server.url)
        connect("wrong 歼")
        expect(page.locator("#trouble")).to_have_text("That key was not accepted.")
        connect("r" * 16)
        expect(page.get_by_text("No models yet")).to_be_visible()
        client.create("empty")
        fly(client, "empty", STRANGER, "first")
        page.get_by_label("Class name").fill("drone")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("may only read")
    expect(page.locator("#link")).to_have_text("Offline")
