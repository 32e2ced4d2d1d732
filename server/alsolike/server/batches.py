"""BatchRecommend: many questions that share their round trips to Redis."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from time import perf_counter

import numpy as np
from grpc import StatusCode

from alsolike.jit import Int32s
from alsolike.server import limits
from alsolike.server.errors import RefusalError, status_of
from alsolike.server.model import Model
from alsolike.server.questions import Question
from alsolike.server.reading import Reading
from alsolike.store.errors import StoreError
from alsolike.v1 import recommender_pb2 as pb

_STEP = 250  # requests that share a round trip
_TURN_SECONDS = 0.005  # after which other calls get the processor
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


class _Batch:
    def __init__(self, reading: Reading, count: int) -> None:
        self.results = [b""] * count
        self._reading, self._size, self._turn_ends = reading, 0, perf_counter() + _TURN_SECONDS

    def _fail(self, n: int, error: Exception) -> None:
        code, message = status_of(error)
        result = pb.BatchResult(error=pb.Error(code=code.value[0], message=message))
        self.results[n] = _field(_RESULT, result.SerializeToString())

    def _succeed(self, n: int, response: bytes) -> None:
        self._size += len(response)
        self.results[n] = _field(_RESULT, _field(_RESPONSE, response))

    async def _attempt(self, question: Question) -> bytes | Int32s:
        if perf_counter() > self._turn_ends:
            await asyncio.sleep(0.0001)  # unlike 0, this lets a waiting call through all of its steps
            self._turn_ends = perf_counter() + _TURN_SECONDS
        if self._size > limits.MAX_BATCH_RESPONSE_BYTES:
            raise RefusalError(StatusCode.RESOURCE_EXHAUSTED, "the batch's answers passed 32 MiB; send smaller batches")
        return question.attempt()

    async def answer(self, first: int, requests: list[pb.RecommendRequest]) -> None:
        """With one round trip for all the histories, and one for all the absent lists."""
        started, waiting = [], list[tuple[int, Question]]()
        absent: defaultdict[Model, set[int]] = defaultdict(set)
        for n, request in enumerate(requests, first):
            try:
                question = Question(request, request.SerializeToString())
                model = await self._reading.model_for(question)
                started.append((n, question, model, model.users.start(question.user_id) if question.user_id else None))
            except (RefusalError, StoreError) as error:
                self._fail(n, error)
        for n, question, model, read in started:
            try:
                question.bind(model, await model.users.history(question.user_id, read) if read else None)
                if isinstance(outcome := await self._attempt(question), bytes):
                    self._succeed(n, outcome)
                else:
                    absent[model].update(outcome.tolist())
                    waiting.append((n, question))
            except (RefusalError, StoreError) as error:
                self._fail(n, error)
        for model, items in absent.items():
            with suppress(RefusalError, StoreError):  # each request then fetches, and fails, by itself
                await self._reading.fetch(model, model.recommend_kind, np.array(list(items), np.int32), [])
        for n, question in waiting:
            try:
                self._succeed(n, await self._reading.fetch_and_answer(question, await self._attempt(question)))
            except (RefusalError, StoreError) as error:
                self._fail(n, error)


async def batch_recommend(reading: Reading, message: bytes) -> bytes:
    requests = limits.parse(pb.BatchRecommendRequest, message).requests
    batch = _Batch(reading, limits.checked_count("requests", requests, limits.MAX_BATCH))
    for first in range(0, len(requests), _STEP):
        await batch.answer(first, requests[first : first + _STEP])
    return b"".join(batch.results)
