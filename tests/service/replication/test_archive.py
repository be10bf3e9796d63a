"""Snapshots and large updates in pieces, and the window that a rollback can reach."""

from contextlib import closing

import httpx
import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client import Client
from echosphere_client.errors import Conflict, Misconfigured, StorageFull
from echosphere_service.config import Config
from echosphere_service.metrics import Metrics
from echosphere_service.replication import archive, pieces
from echosphere_service.replication.archive import Retention
from echosphere_service.replication.replica import Replica
from echosphere_service.runtime.service import open_storage
from echosphere_service.server import running
from echosphere_service.storage.models import Snapshot
from tests.support.servers import wait_until

WINDOW = Retention(snapshot_every=4, updates=10, size=1 << 30)


@pytest.fixture
def storage(place, monkeypatch):
    for module in (pieces, archive):
        monkeypatch.setattr(module, "PIECE_BYTES", 4096)
    with closing(open_storage(Config(**place))) as opened:
        opened.models.create("m", b'{"frame_capacity": 4, "frame_degrees": 60}', 1)
        yield opened


def replica_of(storage):
    return Replica(storage, storage.models.find("m"), Metrics(), WINDOW)


def learning(echoes):
    return lambda model: model.plan_learn(echoes.profiles, echoes.labels, echoes.aspects)


def files_in(storage):
    return {name.partition("/")[0] for name in storage.models.piece_names(storage.models.find("m"))}


def test_recutting_keeps_the_bytes(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 8)
    parts = [b"abc", b"", np.arange(9, dtype="<i2").data, b"defghijk", b"xyz"]
    cut = list(pieces.recut(parts))
    assert b"".join(cut) == b"".join(parts) and list(map(len, cut)) == [8] * 4


@pytest.mark.parametrize("seed", range(20))
def test_three_snapshots_cover_the_window_and_little_more(seed):
    rng, window = np.random.default_rng(seed), Retention(5, 40, 10 << 20)
    kept, logged = [Snapshot()], [0]
    for version in range(1, 500):
        logged.append(logged[-1] + int(rng.lognormal(9 + seed % 5, 1.5)))
        if window.snapshot_due(kept[-1], version, logged[-1]):
            kept = window.kept(kept, Snapshot(version, "", 1 << 20, logged[-1]))
        oldest = kept[0].version
        assert len(kept) <= 3 and version - oldest <= 2 * (40 + 5) + 5
        assert oldest == 0 or version - oldest >= 40 or logged[-1] - logged[oldest] >= 10 << 20


def test_every_version_in_the_window_comes_back_and_nothing_older_is_stored(storage, radar):
    writer, sleeper, past = replica_of(storage), replica_of(storage), {}
    for version in range(1, 41):
        writer.update(learning(radar.echoes(40 if version % 3 else 1, seed=version)))
        past[version] = writer.recognizer.to_bytes()
        writer._snapshot_pause = 0
        writer.take_snapshots()
    record = writer.record()
    oldest = record.snapshots[0].version
    assert 10 <= 40 - oldest <= 24
    assert storage.models.updates(record, 0, 1)[0][0] == oldest + 1
    assert all(writer.model_at(at).to_bytes() == past[at] for at in range(oldest, 41))
    assert sleeper.catch_up().to_bytes() == replica_of(storage).recognizer.to_bytes() == past[40]
    for outside in (oldest - 1, 41):
        with pytest.raises(Conflict, match=f"has versions {oldest} to 40, not {outside}"):
            writer.model_at(outside)
    updates = files_in(storage) - {snapshot.file for snapshot in record.snapshots}
    assert updates and all(
        f.startswith("update") and int(f.split("-")[1]) > oldest for f in updates
    )


def test_a_large_update_that_loses_its_race_leaves_nothing(storage, radar):
    slow, quick = replica_of(storage), replica_of(storage)

    def plan(model):
        if not model.version:
            quick.update(learning(radar.echoes(1)))
        return learning(radar.echoes(100))(model)

    assert slow.update(plan)["version"] == 2
    log = b" ".join(entry for _, entry in storage.models.updates(slow.stored, 0, 9))
    assert files_in(storage) and all(file.encode() in log for file in files_in(storage))


def test_a_lost_piece_is_named(storage, radar):
    replica_of(storage).update(learning(radar.echoes(100)))
    model = storage.models.find("m")
    storage.models.drop_pieces(model, storage.models.piece_names(model)[:1])
    with pytest.raises(Misconfigured, match=r"piece \d+ of update-1-\w+ is missing"):
        replica_of(storage)


def test_the_service_is_not_ready_while_snapshots_fail(place, radar, monkeypatch):
    def refuse(*_):
        raise StorageFull("no room")

    with running(Config(port=0, snapshot_every=1, **place)) as server, Client(server.url) as client:
        client.create("m")
        with monkeypatch.context() as patch:
            patch.setattr(server.service.storage.models, "put_piece", refuse)
            client.learn("m", radar.echoes(2).profiles, "a")
            wait_until(lambda: "cannot be snapshotted" in httpx.get(f"{server.url}/readyz").text)
            assert len(client.predict("m", radar.echoes(2).profiles)) == 2
        wait_until(lambda: httpx.get(f"{server.url}/readyz").is_success)
        assert server.service.replica("m").record().snapshots[-1].version == 1
        assert Recognizer.from_bytes(client.export_model("m", 0)).version == 0
