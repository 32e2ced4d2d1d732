"""One way to send commands to a single Redis, a Cluster or a Sentinel-managed primary."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.exceptions import ClusterError, ReadOnlyError, RedisClusterException, TryAgainError
from redis.retry import Retry

from alsolike.store.errors import FullError, StoreError, UnavailableError
from alsolike.store.pipelines import Command as Command
from alsolike.store.pipelines import exchange, exchange_unparsed, exchange_with_shards
from alsolike.store.urls import open_url, without_ignored

Client = redis.Redis | redis.RedisCluster

_OLDEST = (6, 2)  # the first with ZRANGE BYSCORE
_UNREACHABLE = (redis.ConnectionError, redis.TimeoutError, ClusterError, RedisClusterException, TryAgainError)
_PASSING_REFUSALS = ("BUSY ", "MISCONF ", "NOREPLICAS ")  # another client's script, a full disk, lost replicas


class Connection:
    """Connects on first use and again after a failure. Safe to share between threads. It never repeats a write."""

    def __init__(self, url: str, timeout: float = 30.0) -> None:
        self._options = {
            "protocol": 2,
            "socket_timeout": timeout,
            "socket_connect_timeout": min(timeout, 3.0),
            "socket_read_size": 1 << 18,
            "max_connections": 256,
        }
        self.url = url
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._first, self.address = open_url(url, self._options)

    @contextmanager
    def client(self) -> Iterator[Any]:
        """The redis-py client, with its exceptions turned into this package's."""
        try:
            yield self._client or self._connect()
        except (redis.RedisError, RedisClusterException) as error:
            if isinstance(error, ReadOnlyError):  # by now the host name may lead to the new primary
                self._first.connection_pool.disconnect(inuse_connections=False)
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> StoreError:
        # Redis quotes the arguments of a command that it does not know, which may be a password or users' data.
        name, reason = f"Redis at {self.address}", str(error).partition(", with args")[0].rstrip(".")[:200]
        if isinstance(error, redis.AuthenticationError):
            return UnavailableError(f"{name} refused the user or password in the URL")
        if "No master found" in reason:
            return UnavailableError(f"cannot reach {name}: no Sentinel answers with a primary of that name")
        if isinstance(error, _UNREACHABLE):
            return UnavailableError(f"cannot reach {name}: {reason}")
        if isinstance(error, ReadOnlyError):
            return UnavailableError(f"{name} is a replica, and takes no writes")
        if isinstance(error, redis.OutOfMemoryError) or "'maxmemory'" in str(error):
            return FullError(f"{name} is out of memory; raise its maxmemory")
        kind = UnavailableError if reason.startswith(_PASSING_REFUSALS) else StoreError
        return kind(f"{name} refused a command: {reason!r}")

    def _connect(self) -> Client:
        with self._lock:
            if self._client is None and self._is_cluster():
                retry = Retry(NoBackoff(), 1)  # for scans only: the second try follows a changed map of slots
                self._client = redis.RedisCluster.from_url(without_ignored(self.url), retry=retry, **self._options)
                self._first.close()
            self._client = self._client or self._first
            return self._client

    def _is_cluster(self) -> bool:
        """Also refuses a server that cannot hold models."""
        try:
            about = self._first.info()
        except TypeError:
            raise StoreError("the Redis URL has a query parameter that redis-py does not know") from None
        if "sentinel_masters" in about:
            raise StoreError(f"{self.address} is a Sentinel; give redis+sentinel://{self.address}/SERVICE")
        version = str(about.get("redis_version"))
        if version[0].isdecimal() and tuple(map(int, version.split(".")[:2])) < _OLDEST:
            oldest = ".".join(map(str, _OLDEST))
            raise StoreError(f"Redis at {self.address} is version {version}; use {oldest} or later, or Valkey")
        return bool(about.get("cluster_enabled"))

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """Send single-key commands in one round trip and return their replies. They are not atomic together."""
        with self.client() as client:
            if not isinstance(client, redis.RedisCluster):
                return _checked(exchange([(client, commands)]))
            seed = self._first.get_connection_kwargs()
            return _checked(exchange_with_shards(client, commands, (seed["host"], seed.get("port", 6379))))

    def run_unparsed(self, commands: Sequence[Command], checked: bool = False) -> bytearray:
        """For commands that answer with arrays of strings: the replies in Redis's protocol, with no object for each.

        Unless `checked`, which is slower, a refusal may be among them.
        """
        with self.client() as client:
            replies = None if checked or isinstance(client, redis.RedisCluster) else exchange_unparsed(client, commands)
        if replies is None:
            return bytearray().join(
                hiredis.pack_command(tuple(reply)) if reply else b"*0\r\n" for reply in self.run(commands)
            )
        return replies

    def write(self, commands: Sequence[Command]) -> list[Any]:
        """As `run`, for many writes. In a transaction they cost one flush of the append-only file, not one a packet."""
        with self.client() as client:
            if isinstance(client, redis.RedisCluster):
                return self.run(commands)
            return _checked(self.run([("MULTI",), *commands, ("EXEC",)])[-1])

    def script(self, source: str, keys: Sequence[bytes], *arguments: str | bytes | int) -> Any:
        return self.run([("EVAL", source, len(keys), *keys, *arguments)])[0]

    def _on_each(self, name: str, keys: Sequence[bytes]) -> int:
        """The total that a counting command gives for keys of any slots."""
        with self.client() as client:
            clustered = isinstance(client, redis.RedisCluster)
        return sum(self.run([(name, key) for key in keys] if clustered else [(name, *keys)]))

    def count_existing(self, keys: Sequence[bytes]) -> int:
        return self._on_each("EXISTS", keys)

    def unlink_prefix(self, prefix: bytes) -> None:
        """Remove every key under a prefix that holds no wildcard, in batches small enough not to stall Redis."""
        with self.client() as client:
            keys = client.scan_iter(match=prefix + b"*", count=2000)
            while batch := list(islice(keys, 1000)):
                self._on_each("UNLINK", batch)

    def primaries(self) -> list[redis.Redis]:
        """A client for each server that holds keys."""
        with self.client() as client:
            if isinstance(client, redis.RedisCluster):
                client.nodes_manager.initialize(disconnect_startup_nodes_pools=False)  # a replica may have taken over
                return [client.get_redis_connection(node) for node in client.get_primaries()]
            return [client]

    def follow_primary(self) -> None:
        """Leave a primary that Sentinel has replaced. Until it is told, it takes writes that it will then drop."""
        if isinstance(pool := self._first.connection_pool, redis.SentinelConnectionPool):
            with suppress(redis.RedisError):  # the primary may be well while no Sentinel is
                pool.get_master_address()

    def close(self) -> None:
        (self._client or self._first).close()


def _checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies
