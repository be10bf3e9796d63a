"""Producers, teachers and readers that go on through faults, and note what they are told."""

import json
import random
import time
from contextlib import ExitStack, closing

import numpy as np

from echosphere_client import Client, RedisStream
from echosphere_client.errors import BacklogFull, Unavailable
from echosphere_client.keys import Keys, partition_of
from echosphere_client.redis_link import RedisLink
from echosphere_client.rest.call import Call, model_path
from tests.support.servers import wait_until

PATIENCE = 120
TRACKS_EACH = 12
READER = "checker"
LATE_MODEL, IDS_REUSED = "late", 4


class Traffic:
    """Each producer sends only as far as `share` of its total, so that it lasts all the faults."""

    def __init__(self, promises, profiles, urls, redis_url):
        self.promises, self.profiles = promises, profiles
        self.urls, self.redis_url = urls, redis_url
        self.share = 0.0
        self.abandoned = False

    def _paced(self, total, seed, largest):
        """Yields a model and a range of numbers for each send."""
        chance, sent = random.Random(seed), 0
        while sent < total and not self.abandoned:
            if sent >= self.share * total:
                time.sleep(0.005)
                continue
            count = min(total - sent, chance.choice([1, 1, chance.randint(1, largest)]))
            yield chance.choice(list(self.promises)), range(sent, sent := sent + count)

    def _echoes(self, producer, numbers, tracks):
        names = [f"{producer}-{track}" for track in tracks]
        ids = [f"{track}/{number}" for track, number in zip(names, numbers, strict=True)]
        return np.take(self.profiles, numbers, axis=0, mode="wrap"), names, ids

    def _source(self, number):
        if self.redis_url and number % 2:
            return RedisStream(self.redis_url, patience=PATIENCE)
        return Client(self.urls[number % len(self.urls)], timeout=3, patience=PATIENCE)

    def send_with_keys(self, number, total):
        """The client, which retries until it is answered."""
        with self._source(number) as source:
            for model, numbers in self._paced(total, number, 128):
                tracks = [at % TRACKS_EACH for at in numbers]
                profiles, tracks, ids = self._echoes(f"keyed{number}", numbers, tracks)
                source.send(model, profiles, tracks=tracks, ids=ids)
                self.promises[model].accepted.extend(ids)

    def send_without_keys(self, total):
        """One try each, by a plain XADD where there is Redis. No key can hide a double here."""
        link = RedisLink(self.redis_url) if self.redis_url else Client(self.urls[0], patience=0)
        with closing(link):
            for model, numbers in self._paced(total, "plain", 128):
                one_track = [numbers[0] % TRACKS_EACH] * len(numbers)
                profiles, tracks, ids = self._echoes("plain", numbers, one_track)
                try:
                    _send_once(link, model, profiles, tracks[0], ids)
                    self.promises[model].accepted.extend(ids)
                except BacklogFull:
                    time.sleep(0.1)
                except Unavailable:
                    self.promises[model].doubtful.extend(ids)
                    time.sleep(0.1)

    def read(self, number, model, limit):
        """The ids that a named reader gets. Once, it pauses until it holds the producers up."""
        batches, paused = {}, False  # by cursor, as one that was not acknowledged comes again
        while True:
            last_round, number = self.abandoned, number + 1
            with self._source(number) as source:
                if self.share > 0.2 and not paused:
                    wait_until(lambda: source.readers(model)[0]["lag_bytes"] >= limit, every=0.2)
                    time.sleep(1)
                    paused = True
                until = time.monotonic() + 1
                with closing(source.decisions(model, reader=READER, idle_seconds=0.5)) as stream:
                    for batch in stream:
                        assert batches.setdefault(batch.cursor, batch.ids) == batch.ids
                        if time.monotonic() > until and not last_round:
                            break
            if last_round:
                assert paused
                return [echo for ids in batches.values() for echo in ids]

    def teach(self, number, total):
        """Three updates in four go by REST, and the rest as labelled echoes on the stream."""
        with Client(self.urls[number % len(self.urls)], timeout=3, patience=PATIENCE) as client:
            for model, [at] in self._paced(total, -1 - number, 1):
                name, promises = f"update-{number}-{at}", self.promises[model]
                profile = self.profiles[at % len(self.profiles)] + np.float32(number + 1) / 100
                given = {"labels": f"class-{at % 5}", "aspects": at * 37 % 360, "tracks": name}
                if at % 4:
                    promises.updates[name] = client.learn(model, profile, **given)["version"]
                else:
                    promises.accepted.extend(client.send(model, profile, ids=f"{name}/0", **given))
                    promises.updates[name] = None

    def label_late(self, late, total):
        """Each round uses the same ids twice in one send, and labels them a moment later.

        Every other round gets no labels, which leaves older echoes for a label to go wrong on.
        """
        ids = [f"pulse-{at}" for at in range(IDS_REUSED)]
        with ExitStack() as stack:
            clients = [
                stack.enter_context(Client(url, timeout=3, patience=PATIENCE)) for url in self.urls
            ]
            source, chance = stack.enter_context(self._source(1)), random.Random(0)
            for _, [turn] in self._paced(total, "late", 1):
                rows = range(2 * IDS_REUSED * turn, 2 * IDS_REUSED * (turn + 1))
                profiles = np.take(self.profiles, rows, axis=0, mode="wrap")
                tracks, label = [f"echo-{row}" for row in rows], f"class-{turn // 2 % 5}"
                source.send(LATE_MODEL, profiles, np.multiply(rows, 37) % 360, tracks, ids=2 * ids)
                if turn % 2:
                    time.sleep(chance.uniform(0, 0.1))
                    missing = chance.choice(clients).label(LATE_MODEL, label, ids=ids)["missing"]
                    for name, track in zip(ids, tracks[IDS_REUSED:], strict=True):
                        if name in missing:
                            late.missing.append(track)
                        else:
                            late.meant[track] = label


def _send_once(link, model, profiles, track, ids):
    listed = json.dumps({"ids": ids}).encode()
    if isinstance(link, Client):
        query = {"rows": len(ids), "track": track, "json_bytes": len(listed)}
        call = Call("POST", model_path(model, "/echoes"), query=query)
        link.make(call.binary(listed + profiles.tobytes()))
    else:
        key = Keys(model).queue(partition_of(track, 4))
        fields = ("profiles", profiles.tobytes(), "rows", len(ids), "track", track, "json", listed)
        link.call(key, "XADD", key, "*", *fields)
