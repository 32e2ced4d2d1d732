"""The calls that read: each takes a request's bytes and returns its response's."""

import asyncio
from collections import defaultdict
from contextlib import suppress

import numpy as np
from grpc import StatusCode

from alsolike.ranking.compiled import Int32s
from alsolike.server import limits
from alsolike.server.cache import Fetched, ListCache
from alsolike.server.errors import RefusalError, status_of
from alsolike.server.limits import checked_count, parse
from alsolike.server.metrics import Metrics
from alsolike.server.model import Model
from alsolike.server.questions import Question
from alsolike.server.registry import Registry, expired
from alsolike.store.errors import DataLossError, StoreError
from alsolike.v1 import recommender_pb2 as pb

_BATCH_STEP = 100  # requests, after which other calls get a turn
_RESULT = bytes([pb.BatchRecommendResponse.RESULTS_FIELD_NUMBER << 3 | 2])
_RESPONSE = bytes([pb.BatchResult.RESPONSE_FIELD_NUMBER << 3 | 2])


def _field(tag: bytes, message: bytes) -> bytes:
    """A serialised message as a field of another, without parsing it again."""
    length, header = len(message), bytearray(tag)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    header.append(length)
    return b"".join((header, message))


def _batch_result(outcome: bytes | Exception) -> bytes:
    if isinstance(outcome, bytes):
        return _field(_RESULT, _field(_RESPONSE, outcome))
    code, message = status_of(outcome)
    return _field(_RESULT, pb.BatchResult(error=pb.Error(code=code.value[0], message=message)).SerializeToString())


class Reading:
    def __init__(self, registry: Registry, cache: ListCache, metrics: Metrics) -> None:
        self._registry, self._cache, self._metrics = registry, cache, metrics

    async def similar_items(self, message: bytes) -> bytes:
        return await self._ask(Question(parse(pb.SimilarItemsRequest, message), message))

    async def recommend(self, message: bytes) -> bytes:
        return await self._ask(Question(parse(pb.RecommendRequest, message), message))

    async def _ask(self, question: Question) -> bytes:
        model = await self._model(question)
        question.bind(model, model.history(await model.users.get(question.user_id)) if question.user_id else None)
        outcome = question.attempt()
        return outcome if isinstance(outcome, bytes) else await self._fetch_and_answer(question, outcome)

    async def _model(self, question: Question) -> Model:
        if question.token:
            return await self._registry.version(question.request.dataset, question.token.version)
        return self._registry.live(question.request.dataset)

    async def _fetch(self, model: Model, kind: str, items: Int32s, held: list[Fetched]) -> None:
        """Add lists to those that a call holds, and put all of them in the cache."""
        size = model.lists[kind].lengths[items].sum() + sum(len(part.scores) for part in held)
        if size > self._cache.capacity // 3:  # the most that is sure to fit however the ring wraps
            message = "the server's cache cannot hold the lists of this call; raise --cache-mb"
            raise RefusalError(StatusCode.RESOURCE_EXHAUSTED, message)
        self._metrics.lists_fetched += len(items)
        held += await model.fetch(kind, items)
        model.keep(kind, held)

    async def _fetch_and_answer(self, question: Question, outcome: bytes | Int32s) -> bytes:
        """One fetch is the rule. A neighbourhood needs two, and other calls can push a list out meanwhile.

        A call holds on to what it has fetched, so each round brings it closer however busy the cache is.
        """
        held: list[Fetched] = []
        while not isinstance(outcome, bytes):
            try:
                await self._fetch(question.model, question.kind, outcome, held)
            except DataLossError:
                if question.token and question.model is not self._registry.live(question.request.dataset):
                    raise expired() from None
                raise
            outcome = question.attempt()
        return outcome

    async def batch_recommend(self, message: bytes) -> bytes:
        requests = parse(pb.BatchRecommendRequest, message).requests
        count, results, size = checked_count("requests", requests, limits.MAX_BATCH), list[bytes](), 0
        too_much = RefusalError(
            StatusCode.RESOURCE_EXHAUSTED, "the batch's answers passed 32 MiB; send smaller batches"
        )
        for start in range(0, count, _BATCH_STEP):
            step = requests[start : start + _BATCH_STEP]
            full = size > limits.MAX_BATCH_RESPONSE_BYTES
            for outcome in [too_much] * len(step) if full else await self._ask_many(step):
                size += len(outcome) if isinstance(outcome, bytes) else 0
                results.append(_batch_result(too_much if size > limits.MAX_BATCH_RESPONSE_BYTES else outcome))
            await asyncio.sleep(0)
        return b"".join(results)

    async def _ask_many(self, requests: list[pb.RecommendRequest]) -> list[bytes | Exception]:
        """As `_ask` for each, with one round trip for all the histories and one for all the absent lists."""
        outcomes: dict[int, bytes | Exception] = {}
        started, waiting = [], list[tuple[int, Question]]()
        absent: defaultdict[tuple[Model, str], list[Int32s]] = defaultdict(list)
        for n, request in enumerate(requests):
            try:
                question = Question(request, request.SerializeToString())
                model = await self._model(question)
                started.append((n, question, model, model.users.get(question.user_id) if question.user_id else None))
            except (RefusalError, StoreError) as error:
                outcomes[n] = error
        for n, question, model, record in started:
            try:
                question.bind(model, model.history(await record) if record else None)
                if isinstance(outcome := question.attempt(), bytes):
                    outcomes[n] = outcome
                else:
                    absent[model, question.kind].append(outcome)
                    waiting.append((n, question))
            except (RefusalError, StoreError) as error:
                outcomes[n] = error
        for (model, kind), items in absent.items():
            with suppress(RefusalError, StoreError):  # each request then fetches, and fails, by itself
                await self._fetch(model, kind, np.unique(np.concatenate(items)), [])
        for n, question in waiting:
            try:
                outcomes[n] = await self._fetch_and_answer(question, question.attempt())
            except (RefusalError, StoreError) as error:
                outcomes[n] = error
        return [outcomes[n] for n in range(len(requests))]

    async def get_model(self, message: bytes) -> bytes:
        model = self._registry.live(parse(pb.GetModelRequest, message).dataset)
        manifest, settings = model.manifest, dict(model.manifest.settings)
        parameters = settings.pop("parameters")
        response = pb.GetModelResponse(
            model_version=model.version,
            previous_version=self._registry.previous_version(model),
            method=settings["method"],
            feedback=manifest.feedback,
            neighbors=settings["neighbors"],
            item_count=manifest.counts.items,
            user_count=manifest.counts.users,
            row_count=manifest.counts.rows,
            settings={name.replace("_", "-"): str(value) for name, value in (settings | parameters).items()},
        )
        response.create_time.FromMicroseconds(int(manifest.created_at * 1e6))
        return response.SerializeToString()
