"""A connection to one Redis or to a cluster, with the calls that producers and workers share."""

import hashlib
import re
import threading
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any

from hiredis import pack_command
from redis import Redis, RedisCluster, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from echosphere_client.cursors import Cursor, Record
from echosphere_client.echoes import Fields
from echosphere_client.errors import (
    Misconfigured,
    ModelNotFound,
    ServiceError,
    StorageFull,
    Unavailable,
)
from echosphere_client.keys import TRAINING, Keys
from echosphere_client.limits import KEY_SECONDS, MAX_READERS
from echosphere_client.readers import Reader, ReaderChange
from echosphere_client.submission import Outcome, Submission, refusal

Entry = tuple[bytes, Fields]

_OPTIONS: dict[str, Any] = {
    # Replies have another shape in each protocol.
    "protocol": 2,
    "legacy_responses": True,
    # A write that failed may have been applied, so only its caller can know to try again.
    "retry": Retry(NoBackoff(), 0),
    "socket_timeout": 10,
    "socket_connect_timeout": 2,
    "socket_read_size": 1 << 18,
    "max_connections": 4096,
}
# A URL's own options would override those above.
_REPLY_OPTIONS = re.compile(r"(?<=[?&])(protocol|legacy_responses|decode_responses)=[^&]*")
_FAULTS = (exceptions.RedisError, exceptions.RedisClusterException)
_DEMOTED = (exceptions.ReadOnlyError, exceptions.MasterDownError)


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def lua(name: str) -> str:
    return (files("echosphere_client") / "lua" / f"{name}.lua").read_text("utf-8")


_SEND = Script("\n".join(["#!lua", lua("shared"), lua("send")]))
# A reader must be able to acknowledge on a full Redis, as that is what frees it.
_READERS = Script("\n".join(["#!lua flags=allow-oom", lua("shared"), lua("readers")]))


def flattened(fields: Mapping[Any, bytes]) -> list[Any]:
    """Fields as a script takes them: how many strings, then the strings."""
    return [2 * len(fields), *chain.from_iterable(fields.items())]


class RedisLink:
    """Thread-safe. Connects on first use, and raises only `ServiceError`."""

    def __init__(self, url: str) -> None:
        self._url = _REPLY_OPTIONS.sub("", url)
        self._lock = threading.Lock()
        self._client: Redis | RedisCluster | None = None
        try:
            self._single = Redis.from_url(self._url, **_OPTIONS)
            self._single.connection_pool.make_connection()  # fails on an unknown option
        except (ValueError, TypeError):
            # The parser's own message may quote the password.
            raise Misconfigured(
                "the Redis URL must look like redis://[user:password@]host:port[/db], or use "
                "rediss:// or unix://, with only redis-py's options; "
                "percent-encode special characters in the password"
            ) from None

    def close(self) -> None:
        self._single.close()
        if self._client is not None:
            self._client.close()

    def _connect(self) -> Redis | RedisCluster:
        with self._lock:
            if self._client is None:
                if self._greeting()[b"mode"] == b"cluster":
                    self._client = RedisCluster.from_url(self._url, **_OPTIONS)
                else:
                    self._client = self._single
            return self._client

    def _greeting(self) -> dict[bytes, Any]:
        """From HELLO, which unlike INFO is open to every user."""
        try:
            reply = self._single.execute_command("HELLO", 2)
        except exceptions.ResponseError as error:
            if "unknown command" not in str(error):
                raise
            reply = [b"version", b"5 or earlier"]
        facts = dict(zip(reply[::2], reply[1::2], strict=True))
        if int(re.split(rb"\D", facts[b"version"])[0]) < 7:
            version = facts[b"version"].decode()
            raise Misconfigured(f"Redis is version {version}, and 7.0 or later is needed")
        return facts

    def on_primaries(self, *command: Any) -> list[Any]:
        try:
            client: Any = self._client or self._connect()
            if client is self._single:
                return [self._call_single(command)]
            nodes = client.get_primaries()
            return [client.execute_command(*command, target_nodes=node) for node in nodes]
        except _FAULTS as error:
            raise _translated(error) from error

    def call(self, key: str, *command: Any) -> Any:
        """Run a command on the node that holds `key`."""
        try:
            client = self._client or self._connect()
            if client is self._single:
                return self._call_single(command)
            return self._call_cluster(client, key, command)
        except _FAULTS as error:
            raise _translated(error) from error

    def _call_single(self, command: tuple[Any, ...]) -> Any:
        # `execute_command` encodes each argument in Python, which costs as much as an echo.
        pool = self._single.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_packed_command([pack_command(command)], check_health=False)
            return self._single.parse_response(connection, command[0])
        except exceptions.ResponseError as error:
            if isinstance(error, _DEMOTED) or "readonly replica" in str(error):
                # After a failover, only a new connection leads to the new primary.
                connection.disconnect()
                pool.disconnect(inuse_connections=False)
            raise
        finally:
            pool.release(connection)

    @staticmethod
    def _call_cluster(cluster: Any, key: str, command: Sequence[Any]) -> Any:
        # Naming the node spares a round trip that asks Redis which arguments are keys.
        return cluster.execute_command(*command, target_nodes=cluster.get_node_from_key(key))

    def run(self, script: Script, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        try:
            return self.call(keys[0], "EVALSHA", script.sha, len(keys), *keys, *arguments)
        except Unavailable as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        return self.call(keys[0], "EVAL", script.source, len(keys), *keys, *arguments)

    def read(self, after: Mapping[str, Any], count: int, wait: float) -> dict[str, list[Entry]]:
        """Up to `count` entries of each stream, waiting `wait` seconds if there is none."""
        block = ("BLOCK", max(1, round(1000 * wait))) if wait > 0 else ()
        streams = ("STREAMS", *after, *after.values())
        reply = self.call(streams[1], "XREAD", "COUNT", count, *block, *streams)
        # A blocked read may be woken for entries that were trimmed before it could take them.
        return {key.decode(): entries for key, entries in reply or () if entries}

    def numbers(self, name: str, *fields: str) -> list[int]:
        """A model's incarnation, and then the given numbers from its record."""
        key = Keys(name)["model"]
        values = self.call(key, "HMGET", key, "incarnation", *fields)
        if values[0] is None:
            raise ModelNotFound.named(name)
        return [int(value or 0) for value in values]

    def journal_end(self, name: str, journal: str) -> Cursor:
        return Cursor(*self.numbers(name, f"end:{journal}"))

    def journal(
        self, name: str, journal: str, after: Cursor | None, count: int, wait: float
    ) -> list[Record]:
        key = Keys(name)[journal]
        entries = self.read({key: str(after or 0)}, count, wait).get(key, ())
        return [Record(Cursor.parse(at.decode()), fields[b"data"]) for at, fields in entries]

    def trimmed_letters(self, name: str) -> tuple[int, Cursor]:
        """How many dead letters have been trimmed, and the cursor of the last."""
        incarnation, count, through = self.numbers(name, "trimmed", "trimmed_through")
        return count, Cursor(incarnation, through)

    def enqueue(
        self, name: str, incarnation: int, partitions: int, submissions: Sequence[Submission]
    ) -> list[Outcome]:
        """Add submissions to a model's queues, in one write."""
        keys = Keys(name)
        named = [keys["model"], keys["decisions"], *map(keys.queue, range(TRAINING, partitions))]
        arguments: list[Any] = [incarnation, partitions, KEY_SECONDS]
        for submission in submissions:
            key, sequence = submission.send_key or ("", "")
            named.append(keys[f"sent:{key}"])
            digest = submission.digest() if submission.send_key else ""
            arguments += [int(submission.exempt), submission.cells, sequence, digest]
            arguments.append(len(submission.entries))
            for partition, fields in submission.entries:
                arguments += [partition, *flattened(fields)]
        if not (outcomes := self.run(_SEND, named, arguments)):
            raise ModelNotFound.named(name)
        return [
            text.decode().split() if kind == b"accepted" else decoded_refusal(kind, text)
            for kind, text in outcomes
        ]

    def readers(self, name: str, incarnation: int, change: ReaderChange) -> list[Reader]:
        """Every reader for a `list`, and otherwise the one that is changed, if it remains."""
        keys = [Keys(name)["model"], Keys(name)["decisions"]]
        arguments = [incarnation, *("" if part is None else part for part in change), MAX_READERS]
        outcome, *listed = self.run(_READERS, keys, arguments)
        if outcome == b"gone":
            raise ModelNotFound.named(name)
        if outcome != b"done":
            raise change.refusal(outcome.decode())
        return [
            Reader(
                reader.decode(errors="replace"),
                Cursor(incarnation, offset),
                int(listed[0]) - offset,
                lease and float(lease),
                offered,
            )
            for reader, offset, lease, offered in listed[1:]
        ]


def decoded_refusal(kind: bytes, detail: bytes) -> ServiceError:
    return refusal(kind.decode(), detail.decode(errors="replace"))


def _translated(error: Exception) -> ServiceError:
    if isinstance(error, exceptions.OutOfMemoryError):
        return StorageFull("Redis is full: it has reached its maxmemory")
    if str(error).startswith("MISCONF"):
        return StorageFull(f"Redis cannot write to its disk: {error}")
    if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
        return Misconfigured(f"Redis refused access: {error}")
    return Unavailable(f"Redis is unavailable: {error}")
