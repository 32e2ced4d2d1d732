"""One way to send commands to a single Redis, a Cluster or a Sentinel-managed primary."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import unquote, urlsplit

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import ClusterError, ReadOnlyError, RedisClusterException, TryAgainError
from redis.retry import Retry

from alsolike.store.errors import FullError, StoreError, UnavailableError

Command = tuple[str | bytes | int, ...]
Client = redis.Redis | redis.RedisCluster

_TEMPORARY = (
    redis.ConnectionError,
    redis.TimeoutError,
    ClusterError,
    RedisClusterException,
    ReadOnlyError,
    TryAgainError,
)
_BAD_URL = (
    "the Redis URL is not valid; write it as redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE], rediss://..., "
    "unix://PATH or redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/SERVICE, with the password percent-encoded"
)


class Connection:
    """Connects on first use and again after a failure. Safe to share between threads. It never repeats a command."""

    def __init__(self, url: str, timeout: float = 30.0) -> None:
        self._options = {
            "protocol": 2,
            "socket_timeout": timeout,
            "socket_connect_timeout": min(timeout, 3.0),
            "socket_read_size": 1 << 18,
            "max_connections": 256,
        }
        self._url = url
        self._lock = threading.Lock()
        self._client: Client | None = None
        try:
            self._first = _open(url, self._options)
            parts = urlsplit(url)
        except (ValueError, TypeError):
            raise StoreError(_BAD_URL) from None  # the library's own message may quote the password
        self.address = parts.netloc.rpartition("@")[2] or parts.path

    @contextmanager
    def client(self) -> Iterator[Any]:
        """The redis-py client, with its exceptions turned into this package's."""
        try:
            yield self._client or self._connect()
        except redis.AuthenticationError:
            raise UnavailableError(f"Redis at {self.address} refused the user or password in the URL") from None
        except _TEMPORARY as error:
            reason = "no Sentinel names a primary" if "No master found" in str(error) else str(error).rstrip(".")
            raise UnavailableError(f"cannot reach Redis at {self.address}: {reason}") from None
        except redis.RedisError as error:
            if isinstance(error, redis.OutOfMemoryError) or "maxmemory" in str(error):
                raise FullError(f"Redis at {self.address} is out of memory; raise its maxmemory") from None
            raise StoreError(f"Redis at {self.address} refused a command: {str(error)[:200]!r}") from None

    def _connect(self) -> Client:
        with self._lock:
            if self._client is None:
                try:
                    clustered = self._first.info("cluster").get("cluster_enabled")
                except TypeError:
                    raise StoreError("the Redis URL has a query parameter that redis-py does not know") from None
                if clustered:
                    retry = Retry(NoBackoff(), 1)  # the second try follows a changed map of slots
                    self._client = redis.RedisCluster.from_url(
                        self._url, retry=retry, dynamic_startup_nodes=True, **self._options
                    )
                    self._first.close()
                else:
                    self._client = self._first
            return self._client

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """Send single-key commands in one round trip and return their replies. They are not atomic together."""
        with self.client() as client:
            if not isinstance(client, redis.RedisCluster):
                return _checked(_exchange(client, commands))
            pipeline = client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            return _checked(pipeline.execute(raise_on_error=False))  # its own error would quote users' data

    def write(self, commands: Sequence[Command]) -> list[Any]:
        """As `run`, for many writes. In a transaction they cost one flush of the append-only file, not one a packet."""
        with self.client() as client:
            if isinstance(client, redis.RedisCluster):
                return self.run(commands)
            return _checked(self.run([("MULTI",), *commands, ("EXEC",)])[-1])

    def script(self, source: str, keys: Sequence[bytes], *arguments: str | bytes | int) -> Any:
        with self.client() as client:
            return client.eval(source, len(keys), *keys, *arguments)

    def count_existing(self, keys: Sequence[bytes]) -> int:
        with self.client() as client:
            if isinstance(client, redis.RedisCluster):
                return sum(self.run([("EXISTS", key) for key in keys]))
            return int(self.run([("EXISTS", *keys)])[0])

    def unlink_prefix(self, prefix: bytes) -> None:
        """Remove every key under a prefix that holds no wildcard, in batches small enough not to stall Redis."""
        with self.client() as client:
            keys = client.scan_iter(match=prefix + b"*", count=2000)
            while batch := list(islice(keys, 1000)):
                clustered = isinstance(client, redis.RedisCluster)
                self.run([("UNLINK", key) for key in batch] if clustered else [("UNLINK", *batch)])

    def primaries(self) -> list[redis.Redis]:
        """A client for each server that holds keys."""
        with self.client() as client:
            if isinstance(client, redis.RedisCluster):
                return [client.get_redis_connection(node) for node in client.get_primaries()]
            return [client]

    def close(self) -> None:
        (self._client or self._first).close()


def _open(url: str, options: dict[str, Any]) -> redis.Redis:
    parts = urlsplit(url)
    if parts.scheme != "unix" and "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
        raise ValueError  # a password with a bare / ? or #, part of which would be taken for the host
    if not parts.scheme.endswith("+sentinel"):
        if parts.scheme != "unix" and not (parts.hostname and (parts.path.strip("/") or "0").isdecimal()):
            raise ValueError  # redis-py would fall back to localhost, or to database 0
        return redis.Redis.from_url(url, **options)
    credentials, _, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    if not (service and hosts):
        raise ValueError
    primary = parse_url(f"redis://{credentials}@primary/{int(database or 0)}?{parts.query}")
    del primary["host"]
    primary.update(options, ssl=parts.scheme.startswith("rediss"), retry=Retry(NoBackoff(), 0))
    sentinel = {
        name: value for name, value in primary.items() if name.startswith(("ssl", "socket", "retry", "protocol"))
    }
    sentinel.update(username=primary.pop("sentinel_username", None), password=primary.pop("sentinel_password", None))
    addresses = [
        (str(host.hostname), host.port or 26379) for host in (urlsplit("//" + host) for host in hosts.split(","))
    ]
    client: redis.Redis = redis.Sentinel(addresses, sentinel_kwargs=sentinel).master_for(unquote(service), **primary)
    return client


def _exchange(client: redis.Redis, commands: Sequence[Command]) -> list[Any]:
    """A pipeline without redis-py's bookkeeping for each command, which costs more than Redis takes to run one."""
    pool = client.connection_pool
    link = pool.get_connection()
    replies: list[Any] = []
    try:
        link.send_packed_command([b"".join(map(hiredis.pack_command, commands))])  # type: ignore[arg-type]
        for _ in commands:
            try:
                replies.append(link.read_response())
            except redis.ResponseError as error:
                replies.append(error)
    except BaseException:
        link.disconnect()  # unread replies must not reach the next caller
        raise
    finally:
        pool.release(link)
    return replies


def _checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies
