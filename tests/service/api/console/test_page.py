"""The page in a real Chromium, against a real server."""

import numpy as np
from playwright.sync_api import expect

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from tests.support.browser import PHONE
from tests.support.console import (
    KNOWN,
    OTHER_STRANGER,
    RADAR,
    STRANGER,
    fly,
    samples,
    share_named,
    stream,
)
from tests.support.fixtures import only_on

pytestmark = only_on("sqlite")

ODD_LABELS = ["<b>x</b>", "=1+1", "歼-10", '"><img src=x>' + "w" * 100]
COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(data.buffer)).size;
}"""
SMALLEST_CONTROL = """() => Math.min(...[...document.querySelectorAll("button, input, select")]
    .filter(control => control.checkVisibility()).map(control => control.offsetHeight))"""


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
    page.locator("#drift button").click()
    expect(page.locator("#rate-form")).to_be_focused()
    page.get_by_role("button", name="Tune").click()
    group = page.locator("#groups li")
    expect(group).to_contain_text("stranger")
    group.get_by_label("Class name").fill("drone")
    expect(group.get_by_text("new class")).to_be_visible()
    group.get_by_role("button", name="Enrol").click()
    expect(page.locator("#toast")).to_contain_text("as drone, a new class")
    expect(page.locator("#unknowns")).to_be_focused()
    expect(page.locator("#coverage span")).to_have_text([*KNOWN, "drone"])
    expect(group).to_have_count(0)

    fly(client, model, STRANGER, "returns", seed=1)
    expect(verdict(page, "returns")).to_have_text("drone")

    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#coverage span")).to_have_text(list(KNOWN))
    expect(group.first).to_contain_text("stranger")
    assert share_named(fly(client, model, STRANGER, "again", seed=2), None) > 0.7
    expect(verdict(page, "again")).to_have_text("unknown")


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
    for label in ODD_LABELS:
        expect(verdict(page, f"<i>{label}")).to_have_text(label)
    expect(page.locator("#stored-name")).to_contain_text("<b>x</b>")

    page.locator("#decisions button").first.click()
    expect(page.get_by_label("Track or echo id")).to_have_value("<b>x</b>")
    expect(page.locator("#why")).to_contain_text("<b>x</b>")
    expect(page.locator("#explanation")).to_be_in_viewport(ratio=1)
    assert page.evaluate(SMALLEST_CONTROL) >= 44
    page.get_by_role("button", name="Close").click()
    page.get_by_label("True class").fill("<b>x</b>")
    page.get_by_role("button", name="Teach").click()
    expect(page.locator("#toast")).to_contain_text("Learned 1 echo as <b>x</b>.")
    expect(page.locator("#lessons span")).to_have_text("<b>x</b>")
    expect(page.locator("#accuracy b")).to_have_text("100.0%")
    assert page.locator("b:text-is('x'), main img, td i").count() == 0
    for width in (PHONE["width"], 800, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_double_click_undoes_one_label_and_redo_restores_it(page, server, client, model):
    for track, aircraft, label in (("one", STRANGER, "drone"), ("two", RADAR.names[4], "glider")):
        fly(client, model, aircraft, track)
        client.label(model, label, tracks=track)
    taught = samples(client, model)
    page.goto(f"{server.url}/?model={model}")
    expect(page.locator("#lessons li")).to_contain_text(["two", "one"])
    button = page.locator("#lessons button").first
    button.click()
    expect(button).to_have_text("Redo")
    # The worst double-click: its second press comes after the first has been answered.
    expect(button).to_be_enabled()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(button).to_be_enabled()  # so whatever that press began has ended
    assert "glider" not in samples(client, model)
    expect(page.locator("#coverage span")).to_have_text([*KNOWN, "drone"])
    expect(button).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#coverage span")).to_have_text([*KNOWN, "drone", "glider"])
    assert samples(client, model) == taught

    button.dblclick()
    expect(page.locator("#coverage span")).to_have_text([*KNOWN, "drone"])
    expect(button).to_be_enabled()
    assert [each["undone"] for each in client.status(model)["lessons"]] == [True, False]


def test_a_near_miss_of_a_class_name_is_asked_about(page, server, client, model):
    def teach(track, choice):
        page.locator("#tracks").get_by_role("button", name=track).click()
        page.get_by_label("True class").fill(KNOWN[0].upper())
        page.get_by_role("button", name="Teach").click()
        expect(page.get_by_role("dialog")).to_contain_text(KNOWN[0])
        page.get_by_role("dialog").get_by_role("button", name=choice).click()

    fly(client, model, KNOWN[0], "friend")
    fly(client, model, STRANGER, "stranger")
    page.goto(f"{server.url}/?model={model}")
    teach("friend", "Cancel")
    expect(page.locator("#toast")).to_contain_text("Not done")
    assert client.status(model)["lessons"] == []
    teach("friend", "Use")
    expect(page.locator("#toast")).to_contain_text(f"of friend as {KNOWN[0]}.")
    assert list(samples(client, model)) == list(KNOWN)
    teach("stranger", "anyway")
    expect(page.locator("#toast")).to_contain_text(f"as {KNOWN[0].upper()}, a new class")
    assert KNOWN[0].upper() in samples(client, model)


def test_a_click_explains_that_echo_and_still_teaches_its_track(page, server, client, http, model):
    decided = fly(client, model, STRANGER, "stranger")
    page.goto(f"{server.url}/?model={model}")
    page.locator("#tracks").get_by_role("button", name="stranger").click()
    page.locator("#decisions tbody tr").nth(3).click()
    why = http.post(f"/v1/models/{model}/explain", json={"id": decided[-4]["id"]}).json()
    expect(page.locator("#explanation .subject")).to_contain_text(decided[-4]["id"])
    expect(page.locator("#figures")).to_contain_text(f"{why['score']:.2f}, needs")
    expect(page.locator("#matched-samples th").first).to_contain_text(why["nearest"])
    classes = [each["label"] for each in why["classes"]]
    expect(page.locator("#best-classes td:first-child")).to_have_text(classes)
    expect(page.locator("#matched-samples tbody tr").first).to_be_visible()
    expect(page.locator("#worst-cells")).to_contain_text(f": {why['cells'][0]['cell']} (")
    page.keyboard.press("Escape")
    expect(page.locator("#latest")).to_be_visible()

    target = page.get_by_label("Track or echo id")
    expect(target).to_have_value("stranger")
    page.get_by_label("Label by").select_option("Echo")
    expect(target).to_have_value(decided[-4]["id"])
    page.get_by_label("Label by").select_option("Track")
    target.fill("stranger ")
    page.get_by_label("True class").fill("drone")
    page.get_by_role("button", name="Teach track").click()
    expect(page.locator("#toast")).to_contain_text("Learned 60 echoes of stranger as drone")


def test_each_reason_for_a_rejection_is_told_apart(page, server, client, name):
    def send(label, aspect, snr_db=30):
        seen = RADAR.echoes(1, labels=label, aspects=aspect, snr_db=snr_db, seed=7)
        [decision] = stream(client, name, seen.profiles, aspects=seen.aspects)
        return decision

    def check(decision, reason, brief, sentence):
        assert decision["reason"] == reason
        row = page.locator("#decisions tr", has_text=decision["id"])
        expect(row.locator("td").nth(1)).to_have_text(brief)
        row.click()
        expect(page.locator("#why")).to_contain_text(sentence)
        page.mouse.move(0, 0)

    # One class lacks the aspects from 20° on, and all lack those from 40° on.
    aspects = np.linspace(0, 1, 450) * ([40, 40, 19.9] * 150)
    known = RADAR.echoes(450, labels=KNOWN * 150, aspects=aspects)
    client.import_model(name, Recognizer().fit(known.profiles, known.labels, aspects).to_bytes())
    stranger, faint = send(STRANGER, 30), send(KNOWN[0], 10, snr_db=-20)
    turned, decision = send(KNOWN[0], 135), send(KNOWN[1], 10)
    page.goto(f"{server.url}/?model={name}")
    expect(page.locator("#coverage li")).to_have_count(3)
    check(stranger, "unlike", "unlike any", f"no samples at 30°: {KNOWN[2]}.")
    check(faint, "too_noisy", "too noisy", "Rejected: it is too noisy")
    check(turned, "aspect_not_covered", "new aspect", "near its aspect of 135°")
    check(decision, None, KNOWN[1], f"Named {KNOWN[1]}, with a probability of")
    figures = page.locator("#figures dd").all_inner_texts()
    assert figures[:3] == [f"{decision['snr_db']:.0f} dB", "10°", f"{decision['aspect']:.0f}°"]
    expect(page.locator("#best-classes td").nth(1)).to_contain_text("%")

    decoys = RADAR.echoes(40, labels=OTHER_STRANGER, aspects=np.linspace(9, 11, 40))
    client.learn_negatives(name, decoys.profiles)
    check(send(OTHER_STRANGER, 10), "negative", "negative", "most like the negative examples")
    page.get_by_role("button", name="Tune").click()  # which asks for the description at once
    expect(page.locator("#about")).to_contain_text("version 2 · 3 classes")

    # The same version of another model, which has nothing to go by.
    client.delete(name)
    client.create(name)
    for seed in (1, 2):
        client.configure(name, seed=seed)
    check(send(KNOWN[0], 10), "no_model", "no classes", "Rejected: the model has no classes yet.")
    expect(page.locator("#about")).to_contain_text("version 2 · 0 classes")


def test_the_latest_echo_is_matched_with_its_aspect(client, http, model, aircraft):
    seen = RADAR.echoes(200, labels=STRANGER)
    hinted = aircraft.recognize(seen.profiles, seen.aspects)
    swayed = hinted.nearest != aircraft.recognize(seen.profiles).nearest
    row = [np.argmax(hinted.probability * swayed)]
    assert swayed[row]
    [decision] = stream(client, model, seen.profiles[row], aspects=seen.aspects[row])
    echo = http.get(f"/v1/models/{model}/live").json()["echo"]
    assert echo["stored_label"] == decision["nearest"]


def test_channels_and_vectors_are_drawn_within_their_plots(page, server, client, name):
    polarised = Simulator(classes=3, cells=32, channels=2).echoes(150)
    centres = np.array([[-3, 1, 0, 2], [2, -2, 1, 0], [0, 1, -3, -1]] * 50)
    vectors = centres + np.random.default_rng(0).normal(0, 0.2, centres.shape)
    for features, values, lines in (("profile", polarised.profiles, 2), ("vector", vectors, 1)):
        trained = Recognizer(features=features).fit(values[1:], polarised.labels[1:])
        client.import_model(name, trained.to_bytes())
        stream(client, name, values[:1])
        page.goto(f"{server.url}/?model={name}")
        expect(page.locator("#coverage li")).to_have_count(3)
        page.get_by_role("button", name="Explain").click()
        for plot in ("#overlay", "#explanation"):
            expect(page.locator(f"{plot} .trace.echo")).to_have_count(lines)
        for line in page.locator("#explanation .trace").all():
            top, height = line.evaluate("line => [line.getBBox().y, line.getBBox().height]")
            assert top >= 0
            assert 50 < height <= 100.01 - top
        client.delete(name)
