"""The table of tracks, with more of them than a screen holds."""

import itertools
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support.console import KNOWN, RADAR, STRANGER, fly, stream
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

pytestmark = only_on("sqlite")

TRACKS = [f"track-1-{number}" for number in range(300)]
ID_AT = "([x, y]) => document.elementFromPoint(x, y).closest('tr').cells[0].textContent"


@pytest.fixture
def sweep(client, model):
    """Sends some looks at each of `tracks`, and returns the verdict of each."""
    seeds = itertools.count()

    def send(tracks, looks=1):
        labels = list(itertools.islice(itertools.cycle([*KNOWN, STRANGER]), len(tracks))) * looks
        seen = RADAR.echoes(len(labels), labels=labels, seed=next(seeds))
        return {
            row["track"]: row["track_nearest"] if state == "recognized" else state
            for row in stream(client, model, seen.profiles, tracks=tracks * looks)
            if (state := row["track_state"])
        }

    return send


def count_of(page, verdict):
    return page.locator("#verdicts").get_by_title(verdict, exact=True).locator("b")


def test_a_click_among_300_live_tracks_lands_on_the_one_that_was_read(page, server, model, sweep):
    sweep(TRACKS)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{server.url}/?model={model}")
    expect(count_of(page, "All")).to_have_text("300")
    target, box = page.get_by_label("Track or echo id"), page.locator("#tracks").bounding_box()
    for turn in range(1, 7):
        place = box["x"] + 200, box["y"] + 22 * turn + 11
        page.mouse.move(*place)
        read = page.evaluate(ID_AT, place)
        # New tracks with shorter ids, which a list that was not held would put first.
        sweep([*TRACKS[turn::3], f"new-{turn}"])
        expect(count_of(page, "All")).to_have_text(str(300 + turn))
        page.mouse.click(*place)
        expect(target).to_have_value(read)
        expect(page.locator("#following")).to_have_text(read)
    page.mouse.move(0, 0)
    expect(page.locator("#tracks td").first).to_contain_text("new-")

    page.get_by_label("Find a track").fill("1-100")
    expect(page.locator("#tracks td:first-child")).to_have_count(2)  # with the followed one
    page.get_by_role("button", name="track-1-100").click()
    assert target.evaluate("field => field.scrollWidth <= field.clientWidth")


def test_counts_filter_and_the_keyboard(page, server, model, sweep):
    verdicts = sweep(TRACKS, looks=4)
    page.goto(f"{server.url}/?model={model}")
    for verdict, count in Counter(verdicts.values()).items():
        expect(count_of(page, verdict)).to_have_text(str(count))
    expect(page.locator("#tracks-note")).to_have_text("200 of 300 listed")

    wanted = [track for track in TRACKS if verdicts[track] == KNOWN[1]]
    count_of(page, KNOWN[1]).click()
    listed = page.locator("#tracks td:first-child")
    expect(listed).to_have_text(wanted)

    listed.first.locator("button").focus()
    for key in ("End", "Home", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    assert sweep(["a", "b"], looks=4)
    expect(count_of(page, "All")).to_have_text("302")
    expect(listed.nth(2).locator("button")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#following")).to_have_text(wanted[2])
    for _ in ("the decisions", "the kind of label", "its target"):
        page.keyboard.press("Tab")
    expect(page.get_by_label("Track or echo id")).to_be_focused()
    count_of(page, "unknown").click()
    expect(page.locator("#tracks tr.chosen")).to_contain_text(wanted[2])


def test_the_same_tracks_are_listed_whichever_came_last(client, http, model, sweep):
    def live(total, **query):
        def counted():
            view = http.get(f"/v1/models/{model}/live", params=query).json()
            return sum(each["tracks"] for each in view["verdicts"]) == total and view

        return [row["track"] for row in wait_until(counted)["tracks"]]

    assert live(0) == []
    sweep(TRACKS[::-1])
    assert live(300) == TRACKS[:200]
    sweep([*TRACKS, "track-1-300"])
    assert live(301, track=TRACKS[-1]) == [*TRACKS[:200], TRACKS[-1]]
    assert live(301, search="K-1-29") == [TRACKS[29], *TRACKS[290:]]


def test_a_group_holds_still_under_the_pointer_and_while_it_is_named(page, server, client, model):
    fly(client, model, STRANGER, "first", looks=30)
    page.clock.install()
    page.goto(f"{server.url}/?model={model}")
    members = page.locator("#groups .facts")
    members.hover()
    fly(client, model, RADAR.names[4], "larger", looks=90)
    assert len(client.unknowns(model)["groups"]) == 2
    expect(page.locator("#unknowns .held")).to_be_visible()
    expect(members).to_have_count(1)
    page.get_by_label("Class name").fill("unknown")
    page.mouse.move(0, 0)
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("is what rejected echoes are called")
    expect(members).to_contain_text("first")
    page.clock.fast_forward(15_000)
    expect(members).to_contain_text(["larger", "first"])
    left = page.get_by_label("Class name").last
    expect(left).to_have_value("unknown")
    expect(left).to_be_focused()
    assert len(client.describe(model)["classes"]) == 3


def test_tracks_that_were_enrolled_say_so_and_can_be_taught_more(page, server, client, model):
    for number, track in enumerate(TRACKS[:7]):
        fly(client, model, STRANGER, track, looks=20, seed=number)
    page.goto(f"{server.url}/?model={model}")
    verdicts, group = page.locator("#tracks td:nth-child(2)"), page.locator("#groups li")
    expect(group).to_contain_text(re.compile(r"and 4 more\s*last echo (now|\d+ s ago)"))
    group.get_by_label("Class name").fill("drone")
    page.keyboard.press("Enter")
    expect(verdicts).to_have_text(["drone (taught)"] * 7)
    expect(count_of(page, "drone")).to_have_text("7")
    expect(count_of(page, "unknown")).to_have_text("0")
    expect(page.locator("#lessons small")).to_contain_text(f"{TRACKS[4]} and 2 more")

    fly(client, model, STRANGER, TRACKS[0], start=100)
    page.get_by_role("button", name="Regroup").click()
    expect(group).to_contain_text(f"Already taught: {TRACKS[0]} as drone.")
    expect(verdicts.first).to_have_text("unknown (taught)")
    group.get_by_role("button", name="Teach more").click()
    expect(page.locator("#toast")).to_contain_text("Enrolled 60 echoes as drone.")
    expect(verdicts.first).to_have_text("drone (taught)")
    for lesson in client.status(model)["lessons"]:
        client.undo(model, lesson["version"])
    expect(verdicts).to_have_text(["unknown"] * 7)
