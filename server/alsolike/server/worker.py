"""One process's gRPC server."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from alsolike.server.backend import Backend
from alsolike.server.backlog import Backlog, queue_options
from alsolike.server.batches import batch_recommend
from alsolike.server.cache import ListCache
from alsolike.server.config import ServerConfig
from alsolike.server.errors import ServerError
from alsolike.server.grouping import Method
from alsolike.server.handlers import Handlers
from alsolike.server.limits import MAX_REQUEST_BYTES
from alsolike.server.metrics import Metrics, Snapshot
from alsolike.server.priming import prime
from alsolike.server.reading import Reading
from alsolike.server.registry import POLL_SECONDS, Registry
from alsolike.server.search import Search
from alsolike.server.security import tls_credentials
from alsolike.server.writing import Writing
from alsolike.v1 import recommender_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["RecommenderService"].full_name
STOP_SECONDS = 8.0
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.max_connection_age_ms", 10 * 60 * 1000),  # callers then reconnect, and so find new workers and replicas
)
_STATUS = {True: health_pb2.HealthCheckResponse.SERVING, False: health_pb2.HealthCheckResponse.NOT_SERVING}


def _grpc_server(
    config: ServerConfig, handlers: Handlers, reading: Reading, search: Search, writing: Writing
) -> grpc.aio.Server:
    reads: dict[str, Method] = {
        "SimilarItems": reading.similar_items,
        "Recommend": reading.recommend,
        "BatchRecommend": partial(batch_recommend, reading),
        "SearchItems": search.search_items,
        "GetModel": reading.get_model,
    }
    writes = {
        "RecordFeedback": writing.record_feedback,
        "DeleteUser": writing.delete_user,
        "UpdateItems": writing.update_items,
    }
    methods = {name: handlers.wrap(name, method, name in writes) for name, method in (reads | writes).items()}
    # `addresses.reserve` has made sure that no other server has a port that workers share.
    options = [*_OPTIONS, *queue_options(config.max_calls), ("grpc.so_reuseport", int(config.workers > 1))]
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(SERVICE, methods)], options=options)
    reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        if credentials := tls_credentials(config):
            server.add_secure_port(str(config.listen), credentials)
        else:
            server.add_insecure_port(str(config.listen))
    except RuntimeError:
        raise ServerError(f"cannot listen on {config.listen}; choose another address") from None
    return server


async def work(config: ServerConfig, redis_url: str, stop: asyncio.Event, report: Callable[[Snapshot], None]) -> None:
    """Serve until `stop` is set, then let the calls in progress finish. The first report means that it is ready."""
    async with AsyncExitStack() as stack:
        backend, cache, metrics = Backend(redis_url), ListCache(config.cache_mb << 20), Metrics()
        stack.callback(backend.close)
        prime(backend)
        registry = Registry(backend, cache, metrics.tallies)
        await registry.start()
        reading, search = Reading(registry, cache, metrics), Search(registry)
        handlers = Handlers(config, metrics, backlog := Backlog(config.max_calls))
        server = _grpc_server(config, handlers, reading, search, Writing(backend, registry))
        if config.page:
            from alsolike.server.page.answers import Answers
            from alsolike.server.page.web import serving_page

            answers = Answers(backend, registry, reading, search)
            await stack.enter_async_context(serving_page(config.page, config, answers))
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        await checks.set(SERVICE, _STATUS[serving := bool(registry.models)])
        gc.set_threshold(2000)  # gRPC leaves a cycle a call; collected soon, its memory is reused while still cached
        gc.collect()
        gc.freeze()  # a full collection would otherwise walk all of Numba's objects while calls wait
        stack.push_async_callback(server.stop, STOP_SECONDS)
        await stack.enter_async_context(backlog.watching(server))
        await server.start()
        stack.push_async_callback(checks.enter_graceful_shutdown)
        while not stop.is_set():
            models = {name: (model.version, model.manifest.created_at) for name, model in registry.models.items()}
            report(metrics.snapshot(models, cache.used_bytes, not backend.outage))
            if serving != bool(models):
                await checks.set(SERVICE, _STATUS[serving := bool(models)])
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), POLL_SECONDS)
            await registry.poll()
