"""The calls that read: each takes a request's bytes and returns its response's."""

from grpc import StatusCode

from alsolike.jit import Int32s
from alsolike.server.cache import Fetched, ListCache
from alsolike.server.errors import RefusalError
from alsolike.server.grouping import Outcome
from alsolike.server.limits import parse
from alsolike.server.metrics import Metrics
from alsolike.server.model import Model
from alsolike.server.questions import Question
from alsolike.server.registry import Registry, expired
from alsolike.store.errors import DataLossError
from alsolike.store.manifest import option_values
from alsolike.v1 import recommender_pb2 as pb


class Reading:
    def __init__(self, registry: Registry, cache: ListCache, metrics: Metrics) -> None:
        self._registry, self._cache, self._metrics = registry, cache, metrics

    def similar_items(self, message: bytes) -> Outcome:
        return self._answer(Question(parse(pb.SimilarItemsRequest, message), message))

    def recommend(self, message: bytes) -> Outcome:
        return self._answer(Question(parse(pb.RecommendRequest, message), message))

    def _answer(self, question: Question) -> Outcome:
        if question.user_id or question.token:
            return self._ask(question)
        question.bind(self._registry.live(question.request.dataset), None)
        outcome = question.attempt()
        return outcome if isinstance(outcome, bytes) else self.fetch_and_answer(question, outcome)

    async def _ask(self, question: Question) -> bytes:
        model, user_id = await self.model_for(question), question.user_id
        question.bind(model, await model.users.history(user_id, model.users.start(user_id)) if user_id else None)
        outcome = question.attempt()
        return outcome if isinstance(outcome, bytes) else await self.fetch_and_answer(question, outcome)

    async def model_for(self, question: Question) -> Model:
        if question.token:
            return await self._registry.version(question.request.dataset, question.token.version)
        return self._registry.live(question.request.dataset)

    async def fetch(self, model: Model, kind: str, items: Int32s, held: list[Fetched]) -> None:
        """Add lists to those that a call holds, and put all of them in the cache."""
        size = model.lists[kind].lengths[items].sum() + sum(len(part.scores) for part in held)
        if size > self._cache.capacity // 3:  # the most that is sure to fit however the ring wraps
            message = "the server's cache cannot hold the lists of this call; raise --cache-mb"
            raise RefusalError(StatusCode.RESOURCE_EXHAUSTED, message)
        self._metrics.lists_fetched += len(items)
        held += await model.fetch(kind, items)
        model.keep(kind, held)

    async def fetch_and_answer(self, question: Question, outcome: bytes | Int32s) -> bytes:
        """One fetch is the rule. A neighbourhood needs two, and other calls can push a list out meanwhile.

        A call holds on to what it has fetched, so each round brings it closer however busy the cache is.
        """
        held: list[Fetched] = []
        while not isinstance(outcome, bytes):
            try:
                await self.fetch(question.model, question.kind, outcome, held)
            except DataLossError:
                if question.token and question.model is not self._registry.live(question.request.dataset):
                    raise expired() from None
                raise
            outcome = question.attempt()
        return outcome

    async def get_model(self, message: bytes) -> bytes:
        model = self._registry.live(parse(pb.GetModelRequest, message).dataset)
        manifest, settings = model.manifest, model.manifest.settings
        response = pb.GetModelResponse(
            model_version=model.version,
            previous_version=self._registry.previous_version(model),
            method=settings["method"],
            feedback=manifest.feedback,
            neighbors=settings["neighbors"],
            item_count=manifest.counts.items,
            user_count=manifest.counts.users,
            row_count=manifest.counts.rows,
            settings={name: ",".join(values) for name, values in option_values(settings).items()},
        )
        response.create_time.FromMicroseconds(int(manifest.created_at * 1e6))
        return response.SerializeToString()
