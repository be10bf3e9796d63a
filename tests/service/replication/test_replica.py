"""Copies of a model agree, however they came by their version."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client.errors import Misconfigured
from echosphere_service.config import Config
from echosphere_service.metrics import Metrics
from echosphere_service.replication.archive import Retention
from echosphere_service.replication.replica import Replica
from echosphere_service.runtime.service import open_storage
from echosphere_service.storage.interface import Commit


@pytest.fixture
def replica_of(place):
    with closing(open_storage(Config(**place))) as storage:
        stored, _ = storage.models.create("m", b'{"frame_capacity": 4}', 1)
        yield lambda: Replica(storage, stored, Metrics(), Retention(10, 10, 1 << 30))


def taught(echoes, rows):
    given = echoes.profiles[rows], echoes.labels[rows], echoes.aspects[rows]
    return lambda recognizer: recognizer.plan_learn(*given)


def test_from_the_whole_log_a_snapshot_or_far_behind(replica_of, radar):
    writer, follower, sleeper = replica_of(), replica_of(), replica_of()
    echoes, local = radar.echoes(900), Recognizer(frame_capacity=4)
    for start in range(0, 900, 20):
        plan = taught(echoes, slice(start, start + 20))
        local.apply(plan(local))
        writer.update(plan)
        follower.follow()
        writer._snapshot_pause = 0
        writer.take_snapshots()
    assert [each.version for each in writer.record().snapshots] == [30, 40]
    assert writer.storage.models.updates(writer.stored, 0, 1)[0][0] == 31
    probes = radar.echoes(200, seed=1).profiles
    expected = local.recognize(probes)
    for recognizer in (follower.recognizer, replica_of().recognizer, sleeper.catch_up()):
        got = recognizer.recognize(probes)
        assert (got.version, recognizer.describe()) == (45, local.describe())
        np.testing.assert_array_equal(got.nearest, expected.nearest)
        np.testing.assert_array_equal(got.rejected, expected.rejected)
        np.testing.assert_allclose(got.score, expected.score, atol=1e-4)


def test_a_slow_plan_wins_against_a_stream_of_quick_ones(replica_of, radar):
    slow, quick, echoes, plans, raced = replica_of(), replica_of(), radar.echoes(9), [], []

    def slow_plan(recognizer):
        plans.append(recognizer.version)
        # Every time that this is planned, another process tries to get in first.
        raced.append(quick.write(partial(try_once, quick, taught(echoes, [0]))))
        return taught(echoes, [1])(recognizer)

    def try_once(replica, plan, draft):
        draft.add(plan)
        return replica.publish(draft)

    assert slow.update(slow_plan)["version"] == len(plans)
    assert raced[0] and not raced[-1]


def test_racing_writers_each_get_their_own_version(replica_of, radar):
    replicas, echoes = [replica_of() for _ in range(3)], radar.echoes(60)
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda row: replicas[row % 3].update(taught(echoes, [row])), range(60))
        assert sorted(answer["version"] for answer in answers) == list(range(1, 61))


def test_a_damaged_log_is_named_and_never_skipped(replica_of):
    replica = replica_of()
    replica.storage.commit(replica.stored, Commit(updates=[b"not an update"]))
    with pytest.raises(Misconfigured, match="model 'm' cannot be read"):
        replica.catch_up()
