"""Pipelines without redis-py's bookkeeping for each command, which costs more than Redis takes to run one.

A refusal comes back as an exception among the replies. Only a command that was refused is ever sent again.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import hiredis
import redis
from redis.cluster import ClusterNode
from redis.crc import key_slot
from redis.exceptions import AskError, ClusterError, RedisClusterException

Command = tuple[str | bytes | int, ...]

_END = b"\xffend"  # no id can hold this, as it is not UTF-8
_END_REPLY = b"$%d\r\n%b\r\n" % (len(_END), _END)
_REFUSAL = re.compile(rb"(?m)^-[A-Z].*\r\n\Z")


def exchange(batches: Sequence[tuple[redis.Redis, Sequence[Command]]]) -> list[Any]:
    """Every server's replies, back to back. All of them have their commands before the first reply is read."""
    links, replies = [], list[Any]()
    try:
        for client, commands in batches:
            links.append(link := client.connection_pool.get_connection())
            link.send_packed_command([b"".join(map(hiredis.pack_command, commands))])  # type: ignore[arg-type]
        for link, (_, commands) in zip(links, batches, strict=True):
            for _ in commands:
                try:
                    replies.append(link.read_response())
                except redis.ResponseError as error:
                    replies.append(error)
    except BaseException:
        for link in links:
            link.disconnect()  # unread replies must not reach the next caller
        raise
    finally:
        for link, (client, _) in zip(links, batches, strict=False):
            client.connection_pool.release(link)
    return replies


def exchange_unparsed(client: redis.Redis, commands: Sequence[Command]) -> bytearray | None:
    """The replies as Redis sent them, for a compiled parser. None where Redis may have refused the last command."""
    link, replies = client.connection_pool.get_connection(), bytearray()
    try:
        link.send_packed_command([b"".join(map(hiredis.pack_command, [*commands, ("PING", _END)]))])  # type: ignore[arg-type]
        while not replies.endswith(_END_REPLY):
            if not (received := link._get_socket().recv(1 << 16)):  # type: ignore[union-attr]
                raise ConnectionResetError("Connection closed by server")
            replies += received
            if _REFUSAL.search(replies, max(len(replies) - 400, 0)):
                link.disconnect()
                return None
    except BaseException as error:
        link.disconnect()
        raise redis.ConnectionError(str(error)) if isinstance(error, OSError) else error from None
    finally:
        client.connection_pool.release(link)
    del replies[-len(_END_REPLY) :]
    return replies


def _slot(command: Command) -> int:
    key = command[3 if command[0] == "EVAL" else 1]
    return key_slot(key if isinstance(key, bytes) else str(key).encode())


def exchange_with_shards(cluster: redis.RedisCluster, commands: Sequence[Command], seed: tuple[str, int]) -> list[Any]:
    """The replies in the order of the commands. `seed` is asked for the map of slots if no known node answers."""
    owners, by_node = cluster.nodes_manager.slots_cache, defaultdict[ClusterNode, list[int]](list)
    for n, command in enumerate(commands):
        by_node[owners[_slot(command)][0]].append(n)
    try:
        answered = exchange(
            [(cluster.get_redis_connection(node), [commands[n] for n in share]) for node, share in by_node.items()]
        )
    except (redis.ConnectionError, redis.TimeoutError):
        _refresh_slots(cluster, seed)  # the next attempt then finds a replica that has taken over
        raise
    replies: list[Any] = [None] * len(commands)
    for n, reply in zip((n for share in by_node.values() for n in share), answered, strict=True):
        replies[n] = reply
    if moved := [n for n, reply in enumerate(replies) if isinstance(reply, AskError)]:
        _refresh_slots(cluster, seed)
        for n in moved:
            replies[n] = _follow(cluster, commands[n], replies[n])
    return replies


def _follow(cluster: redis.RedisCluster, command: Command, reply: Any) -> Any:
    """Take a command to the node that a redirection names. A slot that is on the move can redirect it again."""
    for _ in range(5):
        if not isinstance(reply, AskError):
            return reply
        if not (node := cluster.get_node(reply.host, reply.port)):
            break
        reply = exchange([(cluster.get_redis_connection(node), [("ASKING",), command])])[1]
    raise ClusterError("a slot is moving between nodes")


def _refresh_slots(cluster: redis.RedisCluster, seed: tuple[str, int]) -> None:
    with suppress(redis.RedisError, RedisClusterException):
        cluster.nodes_manager.initialize([seed], disconnect_startup_nodes_pools=False)
