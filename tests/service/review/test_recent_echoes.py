import base64

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere_client import Client
from echosphere_client.errors import Conflict
from echosphere_service.config import Config
from echosphere_service.review.recent import recorder
from echosphere_service.review.recent.records import ROW, part_of
from echosphere_service.server import running
from echosphere_service.storage.streams import RECENT
from tests.support.console import KNOWN, RADAR, STRANGER, fly, stream
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

STORE_BYTES = 1 << 18


def live(http, name, **query):
    return wait_until(
        lambda: (view := http.get(f"/v1/models/{name}/live", params=query).json())["echo"] and view
    )


def test_the_view_shows_what_was_decided(client, http, model):
    fly(client, model, KNOWN[0], "K")
    decided = fly(client, model, STRANGER, "a&b=c")
    view = live(http, model, track="a&b=c")
    for shown, served in zip(view["decisions"], decided[:-11:-1], strict=True):
        assert shown == pytest.approx(
            {name: served.get(name) for name in shown}
            | {"time": shown["time"], "serial": shown["serial"]}
        )
    states = {track["track"]: (track["state"], track["nearest"]) for track in view["tracks"]}
    last = decided[-1]
    assert states == {
        "K": ("recognized", KNOWN[0]),
        "a&b=c": (last["track_state"], last["track_nearest"]),
    }
    assert view["waterfall"]["rejected"] == [row["rejected"] for row in reversed(decided)]
    assert view["echo"]["stored_label"] == last["nearest"]


@only_on("sqlite")
def test_the_waterfall_is_in_decibels_and_keeps_peaks_when_it_is_cut_down(client, http, name):
    client.create(name)
    profiles = np.full((250, 1024), 1e-3)
    profiles[:, [500, 520, 540]] = 0.1, 1, 0.1
    client.predict(name, profiles)
    view = live(http, name)
    levels = np.frombuffer(base64.b64decode(view["waterfall"]["levels"]), np.uint8)
    levels = levels.reshape(200, 256)
    assert np.flatnonzero(levels[0]).tolist() == [123, 128, 133]
    assert levels[:, [123, 128, 133]] == pytest.approx(
        np.tile([127.5, 255, 127.5], (200, 1)), abs=1
    )
    assert view["echo"]["stored"] is None


@only_on("sqlite")
def test_an_import_with_other_cells_leaves_the_calls_working(client, http, model):
    fly(client, model, STRANGER, "S1")
    live(http, model)
    other = Simulator(classes=2, cells=32).echoes(200)
    client.import_model(model, Recognizer().fit(other.profiles, other.labels).to_bytes())
    assert live(http, model)["echo"]["stored"] is None
    assert client.unknowns(model)["groups"] == []
    stream(client, model, other.profiles[:3], tracks="S1")
    assert client.label(model, "drone", tracks="S1")["learned"] == 3


def test_a_flood_is_counted_whole_and_kept_as_a_fair_sample(place):
    with (
        running(Config(port=0, recent_bytes=1 << 21, **place)) as server,
        Client(server.url) as client,
    ):
        client.create("flood")
        profiles = np.tile(np.abs(RADAR.echoes(4).profiles), (5000, 1))
        client.predict("flood", profiles, tracks=list("ABCD") * 5000)
        counts = [client.label("flood", track, tracks=track)["learned"] for track in "ABCD"]
        assert sum(counts) == pytest.approx((1 << 18) / (2 * 128 + ROW.itemsize + 24), abs=1)
        assert min(counts) > 0.6 * max(counts)
        wait_until(lambda: client.status("flood")["drift"]["echoes"] == 20_000)


def test_the_store_and_its_copy_are_bounded_and_agree(place, monkeypatch):
    monkeypatch.setattr(recorder, "_FILL_SECONDS", 1e-9)  # so that nothing is thinned
    config = Config(port=0, recent_bytes=STORE_BYTES, **place)
    with running(config) as server, Client(server.url) as client:
        client.create("ring")
        replica, seen = server.service.replica("ring"), RADAR.echoes(50)
        client.predict("ring", seen.profiles, tracks="first")
        [group] = client.unknowns("ring")["groups"]
        copy, held = server.service.review(replica).recent, []
        for turn in range(60):
            client.predict("ring", seen.profiles, ids=[f"{turn}-{row}" for row in range(50)])
            client.label("ring", "a", ids=f"{turn}-0")
            held.append((table := copy.read().echoes, table.ids.tolist()))
        records = replica.storage.journals.read(replica.stored, RECENT, None, 1000)
        assert 0.8 * STORE_BYTES < sum(len(record.data) for record in records[1:]) <= STORE_BYTES
        assert table.ids.tolist() == [
            name for each in records for name in part_of(each.data).header["given"]["ids"]
        ]
        assert sum(map(len, table.shares.base)) < 1.5 * STORE_BYTES
        assert all(earlier.ids.tolist() == ids for earlier, ids in held)
        assert client.label("ring", "a", ids=["0-1", "59-1"])["missing"] == ["0-1"]
        with pytest.raises(Conflict, match="no longer kept"):
            client.enrol("ring", group["group"], "b")


@only_on("sqlite")
def test_a_thinned_batch_keeps_each_echo_with_its_own_decision(server, client, model):
    seen = RADAR.tracks(5, 4000)
    ids = list(map(str, range(len(seen.profiles))))
    client.predict(model, seen.profiles[0])
    decided = client.predict(model, seen.profiles, seen.aspects, seen.tracks, ids=ids)
    client.label(model, "drone", ids="none")
    table = server.service.review(server.service.replica(model)).latest().echoes
    assert (table.ids[0], table.tracks[0], table.track_codes[0]) == ("", "", -1)
    table = table.take(slice(1, None))
    rows = table.ids.astype(int)
    assert 1000 < len(rows) < len(ids)
    assert table.tracks.tolist() == seen.tracks[rows].tolist()
    assert table.nearest.tolist() == decided.nearest[rows].tolist()
    assert table.track_nearest.tolist() == decided.track_nearest[rows].tolist()
    np.testing.assert_allclose(table.aspects, seen.aspects[rows], atol=1e-4)
    magnitudes = np.abs(seen.profiles[rows])
    np.testing.assert_allclose(table.profiles(), magnitudes, 1e-3, 1e-7 * magnitudes.max())
