"""What every back end must do, run on each of them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from echosphere_client.errors import (
    BacklogFull,
    Conflict,
    CursorExpired,
    ModelNotFound,
    ReaderNotFound,
)
from echosphere_client.keys import TRAINING, Keys
from echosphere_client.readers import ReaderChange
from echosphere_client.submission import SendKey, Submission
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.models import Snapshot
from echosphere_service.storage.redis.store import RedisStorage
from echosphere_service.storage.sqlite.store import SQLiteStorage
from echosphere_service.storage.streams import (
    BEFORE_ALL,
    DEAD_LETTERS,
    DECISIONS,
    NOTES,
    RECENT,
    SCORERS,
    SHELF,
    STAMP,
    Capacity,
    Letter,
    Span,
)
from tests.support.servers import redis_cluster, wait_until

CAPACITY = Capacity(
    backlog=20, backlog_bytes=1_000_000, decision_bytes=100, dead_letter_bytes=100, recent_bytes=100
)


@pytest.fixture(scope="module")
def cluster_nodes(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def storage(request, tmp_path):
    if request.param == "sqlite":
        made = SQLiteStorage(tmp_path, CAPACITY)
    elif request.param == "redis":
        made = RedisStorage(request.getfixturevalue("module_redis").url, CAPACITY)
    else:
        made = RedisStorage(request.getfixturevalue("cluster_nodes")[0].url, CAPACITY)
    yield made
    made.close()


@pytest.fixture
def model(storage, name):
    yield storage.models.create(name, b"{}", 2)[0]
    storage.models.delete(name)


def send(storage, model, *payloads, partition=0, send_key=None):
    return storage.queues.enqueue(
        model, Submission([(partition, {b"x": x}) for x in payloads], send_key)
    )


def waiting(storage, model, partition=0):
    return storage.queues.read(model, {partition: BEFORE_ALL}, 100).get(partition, [])


def consuming(storage, model, count, **outcome):
    after = storage.queues.resume(model, 0)[0]
    entries = waiting(storage, model)[:count]
    size = sum(len(value) for _, fields in entries for value in fields.values())
    return Commit(Span(0, after, entries[-1][0], size), **outcome)


def journal(storage, model, which):
    return [record.data for record in storage.journals.read(model, which, None, 100)]


def test_a_model_is_made_once_and_listed(storage, model):
    assert storage.models.create(model.name, b"other", 3) == (model, False)
    assert (model.settings, model.partitions, model.version) == (b"{}", 2, 0)
    assert model.name in storage.models.names()
    assert storage.check() == []


def test_entries_come_back_in_order_with_any_bytes(storage, model):
    payloads = [b"", b"\0\xff\r\n", b"third"]
    places = send(storage, model, *payloads)
    send(storage, model, b"elsewhere", partition=1)
    entries = waiting(storage, model)
    assert [fields[b"x"] for _, fields in entries] == payloads
    assert [f"0-{entry_id.decode()}" for entry_id, _ in entries] == places
    assert storage.queues.read(model, {0: entries[0][0]}, 1) == {0: entries[1:2]}
    assert storage.queues.backlog(model) == 4
    ends, _ = storage.queues.waiting(model)
    assert (list(ends), ends[0]) == ([0, 1], (entries[0][0], entries[2][0]))


def test_stamps_order_sends_and_recent_echoes_across_partitions(storage, model):
    storage.queues.enqueue_all(model, [Submission([(at, {b"x": b""})]) for at in (1, 0, 1)])
    storage.commit(model, Commit(records={RECENT: [b"a", b"b"]}))
    send(storage, model, b"")
    (second, last), (first, third) = (
        [int(fields[b"accepted"]) for _, fields in waiting(storage, model, at)] for at in (0, 1)
    )
    one, two = (STAMP.unpack_from(data)[0] for data in journal(storage, model, RECENT))
    assert first < second < third < one < two < last <= storage.queues.waiting(model)[1]


def test_a_commit_writes_all_its_parts_and_moves_the_cursor(storage, model):
    send(storage, model, b"a", b"b", b"c")
    commit = consuming(
        storage,
        model,
        2,
        decisions=[b"one", b"two"],
        dead_letters=[Letter(b"bad", sound=False)],
        training=[{b"p": b"1", b"q": b"2"}, {b"p": b"3"}],
        tracks={"歼 1": b"state", "other": b"\0"},
        updates=[b"first", b"second"],
        clock="1 2 3",
        records={SHELF: [b"s"], NOTES: [b"n", b"o"]},
    )
    assert storage.commit(model, commit)
    assert storage.queues.resume(model, 0) == (commit.consumed.through, commit.tracks, "1 2 3")
    assert storage.queues.resume(model, 1) == (BEFORE_ALL, {}, "")
    assert [fields[b"x"] for _, fields in waiting(storage, model)] == [b"c"]
    assert [fields for _, fields in waiting(storage, model, TRAINING)] == commit.training
    assert journal(storage, model, DECISIONS) == [b"one", b"two"]
    assert journal(storage, model, DEAD_LETTERS) == [b"bad"]
    assert [journal(storage, model, each) for each in (SHELF, NOTES)] == [[b"s"], [b"n", b"o"]]
    assert storage.models.updates(model, 0, 10) == [(1, b"first"), (2, b"second")]
    assert storage.queues.backlog(model) == 3


def test_many_tracks_are_written_and_dropped(storage, model):
    send(storage, model, b"a", b"b")
    tracks = {f"track {at}": b"%d" % at for at in range(9000)}
    assert storage.commit(model, consuming(storage, model, 1, tracks=tracks))
    again = consuming(storage, model, 1, idle_tracks=list(tracks)[1:], tracks={"track 5": b"new"})
    assert storage.commit(model, again)
    assert storage.queues.resume(model, 0)[1] == {"track 0": b"0", "track 5": b"new"}


def test_of_racing_commits_exactly_one_is_written(storage, model):
    send(storage, model, b"a")
    commit = consuming(storage, model, 1, decisions=[b"once"])
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: storage.commit(model, commit), range(8))) == 1
    assert journal(storage, model, DECISIONS) == [b"once"]


def test_a_stale_version_refuses_the_whole_commit(storage, model):
    send(storage, model, b"a")
    assert storage.commit(model, Commit(updates=[b"first"], origin="file"))
    stale = consuming(storage, model, 1, decisions=[b"no"], updates=[b"no"], receipt=("k", b"no"))
    assert not storage.commit(model, stale)
    assert (journal(storage, model, DECISIONS), storage.models.receipt(model, "k")) == ([], None)
    found = storage.models.find(model.name)
    assert (found.version, found.origin, storage.queues.backlog(model)) == (1, "file", 1)


def test_a_receipt_is_written_with_its_update(storage, model):
    assert storage.commit(model, Commit(updates=[b"u"], receipt=("{a} key", b"answer")))
    assert storage.models.receipt(model, "{a} key") == b"answer"


def test_notes_are_fenced_like_updates_and_leave_the_version(storage, model):
    assert storage.commit(model, Commit(updates=[b"u"], records={NOTES: [b"with"]}, origin="file"))
    assert not storage.commit(model, Commit(records={NOTES: [b"stale"]}))
    assert storage.commit(
        model, Commit(records={NOTES: [b"alone"]}, version=1, receipt=("key", b"answer"))
    )
    assert journal(storage, model, NOTES) == [b"with", b"alone"]
    found = storage.models.find(model.name)
    assert (found.version, found.origin, storage.models.receipt(model, "key")) == (
        1,
        "file",
        b"answer",
    )


def test_a_reservation_holds_until_its_commit_or_its_time(storage, model):
    assert storage.models.reserve(model, "slow", 600)
    assert not storage.models.reserve(model, "quick", 600)
    assert not storage.commit(model, Commit(updates=[b"u"], writer="quick"))
    assert storage.commit(model, Commit(updates=[b"u"], writer="slow"))
    assert storage.models.reserve(model, "dead", 0.05)
    wait_until(lambda: storage.commit(model, Commit(updates=[b"u"], version=1, writer="quick")))


def test_the_log_is_trimmed_to_the_oldest_snapshot(storage, model):
    storage.commit(model, Commit(updates=[b"1", b"2", b"3", b"4", b"5"]))
    assert storage.models.find(model.name).snapshots == (Snapshot(),)
    kept = Snapshot(2, "two", 20, 2), Snapshot(4, "four", 40, 4)
    assert storage.models.keep_snapshots(model, 0, kept)
    assert not storage.models.keep_snapshots(model, 0, [Snapshot(3, "three", 30, 3)])
    assert storage.models.find(model.name).snapshots == kept
    assert storage.models.updates(model, 0, 9) == [(3, b"3"), (4, b"4"), (5, b"5")]


def test_a_send_key_drops_a_retry_and_refuses_other_echoes(storage, model):
    first = send(storage, model, b"a", b"b", send_key=SendKey("key"))
    assert send(storage, model, b"a", b"b", send_key=SendKey("key")) == first
    with pytest.raises(Conflict):
        send(storage, model, b"c", send_key=SendKey("key"))
    send(storage, model, b"c", send_key=SendKey("key", 1))
    with pytest.raises(Conflict):
        send(storage, model, b"a", b"b", send_key=SendKey("key"))
    assert storage.queues.backlog(model) == 3


def test_a_full_backlog_pushes_back_until_it_drains(storage, model):
    accepted = send(storage, model, *[b"x"] * CAPACITY.backlog, send_key=SendKey("key"))
    with pytest.raises(BacklogFull, match="20 entries"):
        send(storage, model, b"more", partition=1)
    assert send(storage, model, *[b"x"] * CAPACITY.backlog, send_key=SendKey("key")) == accepted
    storage.commit(model, consuming(storage, model, CAPACITY.backlog))
    send(storage, model, bytes(CAPACITY.backlog_bytes))
    with pytest.raises(BacklogFull, match="1000000 bytes"):
        send(storage, model, b"more")


def test_a_journal_keeps_its_newest_bytes_and_shows_a_gap(storage, model):
    start = storage.journals.end(model, SHELF)
    storage.commit(model, Commit(records={SHELF: [bytes([at]) * 40 for at in range(10)]}))
    records = storage.journals.read(model, SHELF, start, 100)
    assert [record.data[0] for record in records] == [7, 8, 9]
    assert records[-1].cursor == storage.journals.end(model, SHELF)
    records[1].check_follows(records[0].cursor)
    with pytest.raises(CursorExpired):
        records[0].check_follows(start)
    assert storage.journals.window(model, SHELF, records[0].cursor, 79) == records[1:2]


def test_a_waiting_read_is_woken_by_a_write(storage, model):
    with ThreadPoolExecutor(3) as pool:
        echoes = pool.submit(storage.queues.read, model, {0: BEFORE_ALL, 1: BEFORE_ALL}, 9, 8)
        updates = pool.submit(storage.models.updates, model, 0, 9, 8)
        decisions = pool.submit(storage.journals.read, model, DECISIONS, None, 9, 8)
        assert storage.queues.read(model, {TRAINING: BEFORE_ALL}, 9, 0.05) == {}
        send(storage, model, b"a", partition=1)
        storage.commit(model, Commit(updates=[b"u"], decisions=[b"d"]))
        assert list(echoes.result()) == [1]
        assert (updates.result(), decisions.result()[0].data) == ([(1, b"u")], b"d")


@pytest.mark.parametrize("storage", ["redis"], indirect=True)
def test_a_read_woken_for_trimmed_entries_gives_nothing(storage, model, module_redis):
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(storage.queues.read, model, {0: BEFORE_ALL}, 9, 1)
        wait_until(lambda: reading.done() or module_redis.call("INFO")["blocked_clients"])
        module_redis.call("XADD", Keys(model.name).queue(0), "MAXLEN", 0, "*", "x", "")
        assert reading.result() == {}


def test_a_role_loses_those_who_leave_or_fall_silent(storage, model):
    storage.queues.heartbeat(model, SCORERS, "b", 600)
    assert storage.queues.heartbeat(model, SCORERS, "a", 600) == ["a", "b"]
    assert storage.queues.heartbeat(model, SCORERS, "b", 0) == ["a"]
    storage.queues.heartbeat(model, SCORERS, "silent", 0.05)
    wait_until(lambda: storage.queues.heartbeat(model, SCORERS, "a", 600) == ["a"])


def test_marks_count_other_workers_on_the_same_entry(storage, model):
    assert [storage.queues.mark(model, 0, b"5-0", worker) for worker in "aabca"] == [0, 0, 1, 2, 2]
    assert storage.queues.mark(model, 0, b"5-01", "d") == 0
    storage.queues.unmark(model, 0)
    assert storage.queues.mark(model, 0, b"5-01", "e") == 0


def test_a_model_made_again_inherits_nothing(storage, model):
    send(storage, model, b"a", b"b", send_key=SendKey("key"))
    outcome = {"decisions": [b"d"], "dead_letters": [Letter(b"x", True)], "tracks": {"t": b"s"}}
    learned = {"updates": [b"u"], "receipt": ("key", b"r"), "training": [{b"x": b"l"}]}
    storage.commit(model, consuming(storage, model, 1, **outcome, **learned))
    storage.models.put_piece(model, "piece", b"data")
    storage.commit(model, Commit(records={RECENT: [b"r"]}))
    old_cursor = storage.journals.end(model, DECISIONS)
    assert storage.models.delete(model.name)
    assert not storage.models.delete(model.name) and not storage.models.was_lost(model)
    assert storage.models.find(model.name) is None and model.name not in storage.models.names()

    again, made = storage.models.create(model.name, b"{}", 2)
    assert made and again.version == 0 and again.incarnation > model.incarnation
    assert (storage.queues.backlog(again), storage.queues.resume(again, 0)) == (
        0,
        (BEFORE_ALL, {}, ""),
    )
    assert (storage.models.piece_names(again), storage.models.receipt(again, "key")) == ([], None)
    assert not storage.models.updates(again, 0, 9)
    assert not any(journal(storage, again, which) for which in (DECISIONS, DEAD_LETTERS, RECENT))
    assert len(send(storage, again, b"c", send_key=SendKey("key"))) == 1
    with pytest.raises(CursorExpired):
        old_cursor.check_within(storage.journals.end(again, DECISIONS))
    with pytest.raises(ModelNotFound):
        storage.commit(model, Commit(updates=[b"late"]))
    with pytest.raises(ModelNotFound):
        send(storage, model, b"late")


def test_submissions_written_together_are_judged_apart(storage, model):
    def of(*payloads, key=None):
        return Submission([(0, {b"x": x}) for x in payloads], key and SendKey(key))

    many = [of(b"a", key="k"), of(b"a", key="k"), of(b"b", key="k"), of(*[b"c"] * 19), of(b"d")]
    first, repeat, reused, filling, refused = storage.queues.enqueue_all(model, many)
    assert (first, len(filling), storage.queues.backlog(model)) == (repeat, 19, 20)
    assert isinstance(reused, Conflict) and isinstance(refused, BacklogFull)


def test_the_backlog_is_measured_whatever_the_order_of_sizes(storage, model):
    send(storage, model, bytes(900_000), *[b"x"] * 8)
    send(storage, model, b"not yet full")
    storage.commit(model, consuming(storage, model, 1))
    send(storage, model, bytes(500_000))
    send(storage, model, bytes(500_000))
    with pytest.raises(BacklogFull, match="1000000 bytes"):
        send(storage, model, b"more")


@pytest.mark.parametrize("storage", ["redis"], indirect=True)
def test_entries_of_plain_producers_count_towards_the_backlog(storage, model, module_redis):
    for size in [1] * 10 + [600_000] * 2:
        module_redis.call("XADD", Keys(model.name).queue(0), "*", "x", bytes(size))
    with pytest.raises(BacklogFull, match="1000000 bytes"):
        send(storage, model, b"more")
    storage.commit(model, consuming(storage, model, 11))
    send(storage, model, b"more")


def test_a_reader_holds_decisions_then_producers_then_workers(storage, model):
    def change(*given):
        return storage.journals.readers(model, ReaderChange(*given))

    change("place", "quick"), change("place", "slow")
    for number in range(5):
        assert storage.commit(model, Commit(decisions=[bytes([number]) * 40]))
        change("move", "quick", 40 * (number + 1))
    assert [(each.name, each.lag_bytes) for each in change()] == [("quick", 0), ("slow", 200)]
    for write in (
        lambda: send(storage, model, b"x"),
        lambda: storage.commit(model, Commit(decisions=[b"no room"])),
    ):
        with pytest.raises(BacklogFull, match="reader 'slow'"):
            write()
    assert [data[0] for data in journal(storage, model, DECISIONS)] == [0, 1, 2, 3, 4]
    assert [change("move", "slow", offset)[0].lag_bytes for offset in (120, 40)] == [80, 80]
    send(storage, model, b"x")
    storage.commit(model, Commit(decisions=[b"\5" * 100]))
    assert [data[0] for data in journal(storage, model, DECISIONS)] == [3, 4, 5]
    with pytest.raises(CursorExpired):
        change("place", "late", 40)
    assert change("place", "late")[0].cursor.offset == 120
    change("remove", "slow")
    with pytest.raises(ReaderNotFound):
        change("move", "slow", 300)


def test_a_silent_reader_expires_only_if_it_asked_to(storage, model):
    storage.journals.readers(model, ReaderChange("place", "lasting"))
    storage.journals.readers(model, ReaderChange("place", "passing", None, 1))
    assert storage.journals.readers(model, ReaderChange("move", "passing"))[0].expire_seconds == 1
    wait_until(lambda: len(storage.journals.readers(model, ReaderChange())) == 1, every=0.2)
    assert storage.journals.readers(model, ReaderChange())[0].name == "lasting"


def test_sound_letters_are_trimmed_only_past_the_room_of_a_whole_backlog(storage, model):
    def write(data, sound):
        storage.commit(model, commit := Commit(dead_letters=[Letter(data * 60, sound)]))
        return commit.trimmed_letters

    kinds = [(b"a", True), (b"b", False), (b"c", False), (b"d", True), (b"e", False)]
    assert [write(*kind) for kind in kinds] == [0, 0, 0, 1, 1]
    assert [data[:1] for data in journal(storage, model, DEAD_LETTERS)] == [b"a", b"d", b"e"]
    count, through = storage.journals.trimmed_letters(model)
    assert (count, through.offset) == (2, 180)
    for offset in (60, 180):
        storage.journals.discard_letter(model, through._replace(offset=offset))
    assert storage.journals.trimmed_letters(model)[0] == 0
    assert [write(data, True) for data in (b"f" * 8000, b"g" * 8000)] == [1, 0]
    assert write(b"h" * 8000, True) == 2
    assert [data[:1] for data in journal(storage, model, DEAD_LETTERS)] == [b"g", b"h"]
