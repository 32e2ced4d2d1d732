"""What every call passes through: tokens, the limit on load, metrics and the mapping of errors to statuses."""

from bisect import bisect_left
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

import grpc
from grpc import StatusCode

from alsolike.server.backlog import Backlog
from alsolike.server.config import ServerConfig
from alsolike.server.errors import RefusalError, status_of
from alsolike.server.metrics import BUCKETS, Metrics
from alsolike.server.security import authorise

Method = Callable[[bytes], Awaitable[bytes]]

_BYTES_PER_CALL = 16  # as a power of two: a large request counts as one more call for each 64 KiB


class Handlers:
    def __init__(self, config: ServerConfig, metrics: Metrics, backlog: Backlog) -> None:
        self._config, self._metrics, self._backlog = config, metrics, backlog
        self._load = 0

    def wrap(self, name: str, method: Method, writes: bool) -> "grpc.RpcMethodHandler[bytes, bytes]":
        config, latencies, backlog = self._config, self._metrics.latencies[name], self._backlog
        guarded = bool(config.read_tokens or config.write_tokens)

        async def handle(message: bytes, context: Any) -> bytes:
            started, load, weight = perf_counter(), self._load, 1 + (len(message) >> _BYTES_PER_CALL)
            self._load += weight
            room, backlog.room = backlog.room, backlog.room - weight
            try:
                if guarded:
                    authorise(config, context.invocation_metadata(), writes)
                if load >= config.max_calls or room <= 0:
                    raise RefusalError(StatusCode.RESOURCE_EXHAUSTED, "the server is overloaded; retry later")
                return await method(message)
            except Exception as error:
                code, details = status_of(error)
                self._metrics.errors[name, code.name] += 1
                context.set_code(code)
                context.set_details(details)
                return b""
            finally:
                self._load -= weight
                seconds = perf_counter() - started
                latencies[bisect_left(BUCKETS, seconds)] += 1
                latencies[-1] += seconds

        return grpc.unary_unary_rpc_method_handler(handle)
