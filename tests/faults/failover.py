"""Planned failovers, in which a new replica catches up and then takes its primary's place."""

from tests.support.servers import RedisServer, free_port, wait_until


def _wait_for_sync(replica):
    def synced():
        info = replica.call("INFO")
        writing = info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]
        return info.get("master_link_status") == "up" and not writing

    wait_until(synced)


def _is_primary(server):
    return server.call("INFO", "replication")["role"] == "master"


def behind_one_address(stack, folder, old):
    """The new primary takes over the port. Connections that were open stay with the old one."""
    old.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    new = stack.enter_context(RedisServer(folder))
    new.call("REPLICAOF", "127.0.0.1", old.port)
    _wait_for_sync(new)
    wait_until(lambda: old.call("INFO", "replication")["slave0"]["state"] == "online")
    old.call("FAILOVER")
    wait_until(lambda: old.call("INFO", "replication")["master_failover_state"] == "no-failover")
    assert _is_primary(new)
    old.call("REPLICAOF", "127.0.0.1", old.port)
    old.call("CONFIG", "SET", "port", free_port())
    new.call("CONFIG", "SET", "port", old.port)
    new.command[new.command.index("--port") + 1] = str(old.port)
    new.port, new.url = old.port, old.url
    return new


def within_cluster(stack, folder, old, others):
    old.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    bus = free_port()
    new = stack.enter_context(RedisServer(folder, cluster_enabled="yes", cluster_port=bus))
    old.call("CLUSTER", "MEET", "127.0.0.1", new.port, bus)
    wait_until(lambda: b"state:ok" in new.call("CLUSTER", "INFO"))
    new.call("CLUSTER", "REPLICATE", old.call("CLUSTER", "MYID"))
    _wait_for_sync(new)
    # A vote that fails, as the others have yet to hear of the replica, bars another for a minute.
    for other in others:
        other.call("CLUSTER", "MEET", "127.0.0.1", new.port, bus)
        wait_until(
            lambda other=other: other.call("CLUSTER", "REPLICAS", old.call("CLUSTER", "MYID"))
        )

    def promoted():
        return _is_primary(new) or not new.call("CLUSTER", "FAILOVER")

    wait_until(promoted, every=0.5)
    return new
